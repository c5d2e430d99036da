package scull.heter;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Lists;
import com.google.common.collect.MultimapBuilder;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.text.TextForm;
import scull.plan.model.Source;

/** Writes a training program, with gradients and SGD, from its forward ops. */
final class Net {
  private record Forward(String type, String out, List<String> inputs, String device) {}

  private static final String ROW = "float32[-1, 8]";

  private final Map<String, String> vars = new LinkedHashMap<>(Map.of("x", ROW + " feed"));
  private final Set<String> weights = new LinkedHashSet<>();
  private final List<Forward> ops = new ArrayList<>();

  /** Names that start with w are dense weights, with emb tables, and with ids feeds. */
  Net op(String device, String out, String type, String... inputs) {
    for (String name : inputs) {
      if (name.startsWith("ids")) {
        vars.put(name, "int64[-1, 1] feed");
      } else if (name.startsWith("w") || name.startsWith("emb")) {
        vars.put(name, "float32[8, 8] persistable parameter");
        weights.add(name);
      }
    }
    vars.putIfAbsent(out, ROW);
    ops.add(new Forward(type, out, List.of(inputs), device));
    return this;
  }

  Net declare(String name, String type) {
    vars.put(name, type);
    return this;
  }

  /** The last op's result is the loss. */
  Source source() {
    String loss = ops.get(ops.size() - 1).out();
    StringBuilder code = new StringBuilder();
    Map<String, String> all = new LinkedHashMap<>(vars);
    for (Forward op : ops) {
      code.append(
          String.format(
              "%s = %s(%s) {op_device: \"%s\", op_role: %d%s}\n",
              op.out(),
              op.type(),
              slots(op),
              op.device(),
              op.out().equals(loss) ? 256 : 0,
              sparse(op)));
    }
    ListMultimap<String, String> parts = MultimapBuilder.linkedHashKeys().arrayListValues().build();
    all.put(loss + "@GRAD", ROW);
    code.append(loss).append("@GRAD = fill_constant() {op_role: 257}\n");
    for (Forward op : Lists.reverse(ops)) {
      if (!op.out().equals(loss) && !gather(op.out(), parts, all, code)) {
        continue;
      }
      List<String> outputs = new ArrayList<>();
      for (int i = 0; i < op.inputs().size(); i++) {
        String input = op.inputs().get(i);
        if (!requireNonNull(vars.get(input)).endsWith("feed")) {
          String part = input + "@GRAD@RENAME@" + parts.get(input).size();
          parts.put(input, part);
          all.put(part, gradientType(input));
          outputs.add(slot(op, i) + "@GRAD: " + part);
        }
      }
      if (!outputs.isEmpty()) {
        code.append(
            String.format(
                "%s = %s_grad(%s, Out@GRAD: %s@GRAD) {op_role: 1%s}\n",
                String.join(", ", outputs), op.type(), slots(op), op.out(), sparse(op)));
      }
    }
    List<String> trained =
        weights.stream().filter(weight -> gather(weight, parts, all, code)).toList();
    trained.forEach(
        weight ->
            code.append(
                String.format(
                    "ParamOut: %1$s = sgd(Param: %1$s, Grad: %1$s@GRAD, LearningRate: rate) {op_role: 2}\n",
                    weight)));
    String rate = "var rate: float32[1] persistable\n";
    all.forEach((name, type) -> code.insert(0, "var " + name + ": " + type + "\n"));
    StringBuilder startup = new StringBuilder(rate + "rate = fill_constant() {value: 0.1}\n");
    weights.forEach(
        weight ->
            startup.append(
                String.format(
                    "var %1$s: float32[8, 8] persistable\n%1$s = uniform_random()\n", weight)));
    return Source.of(
        TextForm.parse(rate + code, "main"), TextForm.parse(startup.toString(), "startup"));
  }

  private boolean gather(
      String name,
      ListMultimap<String, String> parts,
      Map<String, String> all,
      StringBuilder code) {
    if (parts.containsKey(name)) {
      all.put(name + "@GRAD", gradientType(name));
      code.append(String.format("%s@GRAD = sum(X: %s) {op_role: 1}\n", name, parts.get(name)));
    }
    return parts.containsKey(name);
  }

  private String gradientType(String name) {
    return (name.startsWith("emb") ? "selected_rows " : "")
        + requireNonNull(vars.get(name)).replace(" persistable parameter", "");
  }

  private static String sparse(Forward op) {
    return op.type().equals("lookup_table") ? ", is_sparse: true" : "";
  }

  private static String slots(Forward op) {
    return String.join(
        ", ",
        IntStream.range(0, op.inputs().size())
            .mapToObj(i -> slot(op, i) + ": " + op.inputs().get(i))
            .toList());
  }

  private static String slot(Forward op, int index) {
    return (op.type().equals("lookup_table") ? List.of("Ids", "W") : List.of("X", "Y")).get(index);
  }
}
