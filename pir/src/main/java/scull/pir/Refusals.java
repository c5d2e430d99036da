package scull.pir;

import com.google.common.base.CharMatcher;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.SourceLine;
import scull.ir.diagnostic.Wording;
import scull.pir.graph.Node;
import scull.pir.lower.Lowering.Refused;

/** Words the ops that cannot be imported: one error for each type and reason. */
final class Refusals {
  static final DiagnosticType OP =
      DiagnosticType.error("pir-op", "Scull cannot import the op %s%s", "%3$s");

  private Refusals() {}

  static List<Diagnostic> of(List<Refused> refused, String source) {
    Map<String, List<Node>> groups = new LinkedHashMap<>();
    for (Refused each : refused) {
      String type = each.node().type();
      String what = ((type.contains(".") ? "" : "pd_op.") + type + " " + each.condition()).strip();
      groups.computeIfAbsent(what, unused -> new ArrayList<>()).add(each.node());
    }
    List<Diagnostic> errors = new ArrayList<>();
    groups.forEach(
        (what, nodes) ->
            errors.add(
                OP.with(what, layers(nodes), remedy(nodes.get(0))).at(place(nodes, source))));
    return errors;
  }

  private static String layers(List<Node> nodes) {
    List<String> layers =
        nodes.stream()
            .map(node -> CharMatcher.is('/').trimFrom(node.text(Node.LAYER)))
            .filter(layer -> !layer.isEmpty())
            .distinct()
            .toList();
    return layers.isEmpty() ? "" : ", in " + Wording.list(layers);
  }

  private static String place(List<Node> nodes, String source) {
    Node first = nodes.get(0);
    return "op "
        + first.index()
        + " of "
        + source
        + SourceLine.of(Op.of("").with(Op.CALL_STACK, Value.texts(first.callStack())))
            .map(line -> ", built at " + line)
            .orElse("")
        + (nodes.size() > 1 ? ", and " + (nodes.size() - 1) + " more" : "");
  }

  private static String remedy(Node node) {
    if (node.isGradient()) {
      return "use only the gradients of parameters, and only to update them";
    }
    if (node.attributes().containsKey("multi_precision")) {
      return "choose another optimizer or setting; docs/pir.md lists those that Scull imports";
    }
    return switch (node.type()) {
      case "if" -> "work out both branches, and choose between them with paddle.where";
      case "while" -> "loop in Python over a fixed length, or use nn.GRU, nn.LSTM or nn.SimpleRNN";
      case "pylayer" ->
          "write the layer with Paddle's own functions, and detach() what should have no gradient";
      default -> "write that part with other functions; docs/pir.md lists those that Scull imports";
    };
  }
}
