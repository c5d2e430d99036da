package scull.pir;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.Iterables;
import com.google.common.collect.ListMultimap;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.Wording;
import scull.pir.graph.Constants;
import scull.pir.graph.Graph;
import scull.pir.graph.Node;
import scull.pir.graph.Tensor;

/** What a training program's ops say of its loss, its parameters and their gradients. */
final class Training {
  static final DiagnosticType UNCLEAR =
      DiagnosticType.error(
          "pir-backward",
          "%s %s",
          "train with one call of optimizer.minimize(loss), without no_grad_set, prim or paddle.static.gradients;"
              + " use detach() to stop a gradient");

  static final DiagnosticType LAZY =
      DiagnosticType.warning(
          "pir-lazy-adam",
          "Adam has lazy_mode for %s, which Paddle ignores when it runs a PIR program; the job obeys it, as dynamic mode does",
          "leave lazy_mode out to train as the PIR program does, where every row moves at every step");

  final Tensor loss;
  final Node seed;
  private final GradientTrace trace;

  /** The parameter of each plain gradient. */
  private final Map<Tensor, Tensor> parameters = new LinkedHashMap<>();

  private final ListMultimap<Tensor, Node> readers = ArrayListMultimap.create();
  private final Set<Tensor> sparse = new HashSet<>();
  private final List<String> lazy = new ArrayList<>();
  private final List<String> untraced = new ArrayList<>();

  private Training(Graph graph, Node seed) {
    this.seed = seed;
    this.loss = seed.operand(0).get(0);
    this.trace = new GradientTrace(graph.nodes(), loss, seed.result(0).get(0));
    Map<Tensor, Node> updates = new HashMap<>();
    for (Node node : graph.nodes()) {
      node.inputs().forEach(input -> readers.put(input, node));
      Optional<Tensor> parameter = updated(node).filter(unused -> dependsOnGradients(node));
      if (parameter.isPresent() && updates.put(parameter.get(), node) == null) {
        Optional<Tensor> gradient = trace.gradientOf(parameter.get(), node);
        if (gradient.isEmpty() || parameters.put(gradient.get(), parameter.get()) != null) {
          untraced.add(parameter.get().storedAs().orElseThrow());
        }
      }
    }
    parameters.forEach(this::chooseForm);
  }

  /** Empty for a program without a backward pass. That starts at a tensor of ones like the loss. */
  static Optional<Training> of(Graph graph) {
    Node seed = null;
    for (Node node : graph.nodes()) {
      if (seed != null && (node.isGradient() || isOptimizer(node))) {
        return Optional.of(new Training(graph, seed));
      }
      if (node.type().equals("full_like")
          && Constants.is(node.operand(1), 1)
          && node.operand(0).size() == 1
          && node.result(0).size() == 1) {
        seed = node;
      }
    }
    return Optional.empty();
  }

  private static boolean isOptimizer(Node node) {
    return updated(node).isPresent() && node.attributes().containsKey("multi_precision");
  }

  private static Optional<Tensor> updated(Node node) {
    return node.overwritten()
        .filter(
            target -> target.producer().type().equals(Node.PARAMETER) && !target.stopsGradient());
  }

  boolean dependsOnGradients(Node node) {
    return Iterables.any(node.inputs(), trace::dependsOnGradients);
  }

  /** The parameter whose plain gradient this is. */
  Optional<Tensor> parameterOf(Tensor gradient) {
    return Optional.ofNullable(parameters.get(gradient));
  }

  List<String> trained() {
    return parameters.values().stream().map(each -> each.storedAs().orElseThrow()).toList();
  }

  /** Whether it is a table, or a stage of its gradient, that has only the rows of the batch. */
  boolean isSparse(Tensor tensor) {
    return sparse.contains(tensor);
  }

  List<Diagnostic> faults(String source) {
    if (!untraced.isEmpty()) {
      return List.of(
          UNCLEAR.with(
              source,
              "updates "
                  + Wording.list(untraced)
                  + " by something that does not start from the plain gradient of one loss"));
    }
    return parameters.isEmpty()
        ? List.of(UNCLEAR.with(source, "works out gradients, but has no optimizer"))
        : List.of();
  }

  /**
   * @throws ScullException if the file trains a parameter for which Scull derives no gradient
   */
  void requireAll(Set<String> derived, String source) {
    List<String> missing = trained().stream().filter(name -> !derived.contains(name)).toList();
    if (!missing.isEmpty()) {
      throw new ScullException(
          UNCLEAR.with(
              source,
              "has a gradient for " + Wording.list(missing) + " that Paddle 2.6 cannot work out"));
    }
  }

  boolean isUnread(Tensor tensor) {
    return !readers.containsKey(tensor);
  }

  List<Diagnostic> warnings() {
    return lazy.isEmpty() ? List.of() : List.of(LAZY.with(Wording.list(lazy)));
  }

  /**
   * PIR's gradients are dense. A sparse one trains alike only under SGD or Adagrad, and without a
   * padding row. Adam corrects its bias differently, so it gets one only if it asks to be lazy.
   */
  private void chooseForm(Tensor gradient, Tensor table) {
    List<Node> lookups =
        readers.get(table).stream().filter(node -> node.index() < seed.index()).toList();
    if (!lookups.stream()
        .allMatch(node -> node.type().equals("embedding") && isSet(node, "sparse"))) {
      return;
    }
    List<Tensor> stages = new ArrayList<>(List.of(table, gradient));
    Tensor stage = gradient;
    while (true) {
      List<Node> users =
          readers.get(stage).stream()
              .filter(node -> !node.type().equals("squared_l2_norm"))
              .toList();
      if (users.size() != 1 || users.get(0).result(0).size() != 1) {
        return;
      }
      Node user = users.get(0);
      boolean isLazy = user.type().equals("adam_") && isSet(user, "lazy_mode");
      boolean isAlike =
          (user.type().equals("sgd_") || user.type().equals("adagrad_"))
              && lookups.stream()
                  .allMatch(node -> Long.valueOf(-1).equals(node.attributes().get("padding_idx")));
      if (isLazy || isAlike) {
        sparse.addAll(stages);
        table.storedAs().filter(unused -> isLazy).ifPresent(lazy::add);
        return;
      }
      if (!scalesRows(user, stage)) {
        return;
      }
      stage = user.result(0).get(0);
      stages.add(stage);
    }
  }

  private static boolean scalesRows(Node node, Tensor rows) {
    return node.operand(0).equals(List.of(rows))
        && switch (node.type()) {
          case "clip_by_norm" -> true;
          case "multiply" ->
              node.operand(1).stream()
                  .allMatch(
                      factor ->
                          factor
                              .type()
                              .filter(type -> type.shape().equals(List.of(1L)))
                              .isPresent());
          default -> false;
        };
  }

  private static boolean isSet(Node node, String attribute) {
    return Boolean.TRUE.equals(node.attributes().get(attribute));
  }
}
