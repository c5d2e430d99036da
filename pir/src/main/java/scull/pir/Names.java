package scull.pir;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.op.Slots;
import scull.pir.graph.Graph;
import scull.pir.graph.Node;
import scull.pir.graph.Tensor;

/** The few names that a PIR file has: those of its inputs, its weights and its outputs. */
final class Names {
  static final DiagnosticType CLASH =
      DiagnosticType.error(
          "pir-name",
          "%s cannot call a value \"%s\": %s",
          "give each input, weight and output a name of its own");

  private final String source;
  private final Set<String> all = new HashSet<>();
  private final Set<String> stored = new HashSet<>();
  private final Map<String, Tensor> named = new HashMap<>();

  /** The first name of each value that an op of the program computes. */
  final Map<Tensor, String> wanted = new HashMap<>();

  Names(Graph graph) {
    source = graph.source();
    for (Node node : graph.nodes()) {
      if (isInput(node)) {
        node.outputs().forEach(tensor -> addInput(of(node), tensor));
      }
    }
    for (Node node : graph.nodes()) {
      if (isOutput(node)) {
        valueOf(node).ifPresent(tensor -> addOutput(of(node), tensor));
      }
    }
  }

  static boolean isInput(Node node) {
    return switch (node.type()) {
      case Node.PARAMETER, "data", "feed" -> true;
      default -> false;
    };
  }

  static boolean isOutput(Node node) {
    return switch (node.type()) {
      case "fetch", "builtin.shadow_output", "builtin.set_parameter" -> true;
      default -> false;
    };
  }

  /** What an output op names. One name cannot stand for a list. */
  static Optional<Tensor> valueOf(Node output) {
    return output.operand(0).stream().findFirst().filter(only -> output.operand(0).size() == 1);
  }

  static String of(Node node) {
    return node.text(
        switch (node.type()) {
          case "builtin.shadow_output" -> "output_name";
          case "builtin.set_parameter" -> "parameter_name";
          default -> "name";
        });
  }

  Set<String> all() {
    return all;
  }

  /** Gives a value a name like this one, unless it has one. */
  void suggest(Tensor tensor, String hint) {
    String name = hint;
    for (int number = 1; all.contains(name); number++) {
      name = hint + "_" + number;
    }
    if (wanted.putIfAbsent(tensor, name) == null) {
      all.add(name);
    }
  }

  private void addInput(String name, Tensor tensor) {
    claim(name, tensor);
    if (tensor.storedAs().isPresent()) {
      stored.add(name);
    }
  }

  /** An output that is named after a weight is copied there. */
  private void addOutput(String name, Tensor tensor) {
    if (!stored.contains(name)) {
      claim(name, tensor);
      wanted.putIfAbsent(tensor, name);
    }
  }

  private void claim(String name, Tensor tensor) {
    if (name.isEmpty() || name.equals(Var.EMPTY) || Slots.differentiated(name).isPresent()) {
      throw new UsageException(CLASH.with(source, name, "that name is reserved"));
    }
    if (!named.computeIfAbsent(name, unused -> tensor).equals(tensor)) {
      throw new UsageException(CLASH.with(source, name, "another has that name"));
    }
    all.add(name);
  }
}
