package scull.ir.testing;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Lists;
import com.google.common.collect.MultimapBuilder;
import com.google.common.collect.Sets;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;

/**
 * Random programs with lookups, ids computed from earlier rows, variables that are written many
 * times, opaque ops, branches, state and dead ops. The same seed gives the same program.
 */
public final class RandomSketch {
  private final Random random;
  private final int tables;
  private final boolean mixed;
  private final List<String> ids = new ArrayList<>(List.of("ids0", "ids1"));
  private final List<String> rows = new ArrayList<>(List.of("x"));
  private final List<String> forward = new ArrayList<>();
  private final List<String> backward = new ArrayList<>();
  private final List<String> branches = new ArrayList<>();
  private final ListMultimap<String, String> gradients =
      MultimapBuilder.treeKeys().arrayListValues().build();

  /**
   * @param mixed whether lookups differ in padding and op version
   */
  public RandomSketch(long seed, int tables, boolean mixed) {
    this.random = new Random(seed);
    this.tables = tables;
    this.mixed = mixed;
    lookup();
    for (int left = 5 + random.nextInt(30); left > 0; left--) {
      step();
    }
    forward.add("y = mul(X: " + pick(rows) + ", Y: w)");
    forward.add("loss = mean(X: y) {op_role: 256}");
  }

  public Sketch forward() {
    return sketch(forward);
  }

  /** With gradient and optimizer ops for {@code w} and every table. */
  public Sketch training() {
    List<String> lines = new ArrayList<>(forward);
    lines.add("loss@GRAD = fill_constant() {op_role: 257}");
    lines.add("Y@GRAD: w@GRAD = mul_grad(Y: w, Out@GRAD: loss@GRAD)");
    lines.addAll(Lists.reverse(backward));
    gradients
        .asMap()
        .forEach((table, parts) -> lines.add(table + "@GRAD = sum(X: " + parts + ") {op_role: 1}"));
    Sets.union(gradients.keySet(), Set.of("w"))
        .forEach(name -> lines.add(Sketch.SGD.replace("emb", name)));
    return sketch(lines);
  }

  private Sketch sketch(List<String> lines) {
    return Sketch.of(
        "block 0 {\n" + String.join("\n", lines) + "\n}\n" + String.join("\n", branches));
  }

  private void step() {
    String row = pick(rows);
    String other = pick(rows);
    String id = pick(ids);
    switch (random.nextInt(11)) {
      case 0 -> forward.add(target(ids, "i") + " = arg_max(X: " + row + ")");
      case 1 -> forward.add(target(ids, "i") + " = scale(X: " + id + ")");
      case 2, 3 ->
          forward.add(target(rows, "a") + " = elementwise_sub(X: " + row + ", Y: " + other + ")");
      case 4 -> forward.add(target(rows, "a") + " = mystery(X: " + row + ")");
      case 5 -> forward.add("state = elementwise_add(X: state, Y: " + row + ")");
      case 6 -> {
        int block = branches.size() + 1;
        branches.add(
            "block "
                + block
                + " parent 0 {\n"
                + rows.get(rows.size() - 1)
                + " = relu(X: "
                + row
                + ")\n}");
        forward.add("conditional_block(Cond: " + id + ") {sub_block: block " + block + "}");
      }
      default -> lookup();
    }
  }

  private void lookup() {
    String table = "emb" + random.nextInt(tables);
    String type = mixed && random.nextBoolean() ? "lookup_table_v2" : "lookup_table";
    String inputs = "(Ids: " + pick(ids) + ", W: " + table;
    String attributes =
        ") {is_sparse: true, padding_idx: " + (mixed ? random.nextInt(2) - 1 : -1) + "}";
    forward.add(target(rows, "a") + " = " + type + inputs + attributes);
    int n = backward.size();
    backward.add(
        "d"
            + n
            + " = relu_grad(X: loss@GRAD)\nW@GRAD: g"
            + n
            + " = "
            + type
            + "_grad"
            + inputs
            + ", Out@GRAD: d"
            + n
            + attributes);
    gradients.put(table, "g" + n);
  }

  /** The pool is small, so that many writes replace an earlier value. */
  private String target(List<String> set, String prefix) {
    String name = prefix + random.nextInt(8);
    if (!set.contains(name)) {
      set.add(name);
    }
    return name;
  }

  private String pick(List<String> names) {
    return names.get(random.nextInt(names.size()));
  }
}
