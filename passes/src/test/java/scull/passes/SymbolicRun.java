package scull.passes;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import com.google.common.hash.Hashing;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import scull.ir.Op;
import scull.ir.Program;

/**
 * Runs a program on symbols: each value is a digest of the expression that made it. It shares no
 * code with the dataflow analysis, and assumes the worst of {@code mystery} ops and branches.
 */
final class SymbolicRun {
  private final Program program;
  private final Map<String, String> values = new TreeMap<>();
  private final List<String> effects = new ArrayList<>();

  SymbolicRun(Program program) {
    this.program = program;
    program.root().ops().forEach(op -> values.putAll(results(op)));
  }

  Map<String, String> values() {
    return values;
  }

  String value(String name) {
    return values.getOrDefault(name, name);
  }

  /** Each call of an opaque op or a branch, with its arguments. */
  List<String> effects() {
    return effects;
  }

  private Map<String, String> results(Op op) {
    Map<String, String> results = new HashMap<>();
    List<String> inputs = op.inputNames().stream().map(this::value).toList();
    List<String> outputs = op.outputNames();
    switch (op.type()) {
      case "lookup_table", "lookup_table_v2" -> results.put(outputs.get(0), rows(op, op.type(), 0));
      case "distributed_lookup_table" -> {
        for (int i = 0; i < outputs.size(); i++) {
          assertThat(results.put(outputs.get(i), rows(op, op.text("lookup_table_version"), i)))
              .as("a second write by one pull")
              .isNull();
        }
      }
      case "conditional_block" -> {
        Op body = Iterables.getOnlyElement(program.blocks().get(op.subBlocks().get(0)).ops());
        results(body)
            .forEach((name, taken) -> results.put(name, digest("if", inputs, taken, value(name))));
        effects.addAll(results.values());
      }
      case "mystery" -> {
        String call = digest("mystery", inputs, value(outputs.get(0)));
        effects.add(call);
        results.put(outputs.get(0), call);
      }
      default -> outputs.forEach(name -> results.put(name, digest(op.type(), inputs)));
    }
    return results;
  }

  private String rows(Op op, String version, int slot) {
    return digest(
        version,
        op.integer("padding_idx", -1),
        value(op.input("W").get(0)),
        value(op.input("Ids").get(slot)));
  }

  private static String digest(Object... parts) {
    return Hashing.murmur3_128().hashUnencodedChars(Arrays.toString(parts)).toString();
  }
}
