package scull.pir;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import scull.pir.graph.Constants;
import scull.pir.graph.Node;
import scull.pir.graph.Tensor;

/**
 * Finds the value that is a parameter's plain gradient. PIR marks neither that nor where the
 * backward pass ends, and a {@code scale} may as well be the gradient of one as the user's own
 * doing.
 *
 * <p>So each op type gets a number, and a gradient a <em>fingerprint</em>: the sum, over its paths
 * from the loss, of the product of the numbers on the way. The forward ops say which fingerprint a
 * parameter's gradient must have. A backward pass with an op more or less gives another.
 */
final class GradientTrace {
  /** An update that takes more ops than this from the gradient is none that Paddle writes. */
  private static final int LONGEST_UPDATE = 64;

  /** The operands that get a gradient, for the ops where that is not every real one. */
  private static final ImmutableMap<String, ImmutableSet<Integer>> DIFFERENTIATED =
      ImmutableMap.<String, ImmutableSet<Integer>>builder()
          .put("batch_norm", ImmutableSet.of(0, 3, 4))
          .put("lerp", ImmutableSet.of(0, 1))
          .put("embedding", ImmutableSet.of(1))
          .build();

  private static final ImmutableSet<String> FIRST_ONLY =
      ImmutableSet.of(
          "assign_out",
          "bce_loss",
          "clip",
          "cross_entropy_with_softmax",
          "expand_as",
          "kldiv_loss",
          "label_smooth",
          "log_loss",
          "nll_loss",
          "scale",
          "sigmoid_cross_entropy_with_logits");

  private static final ImmutableSet<String> NO_GRADIENT =
      ImmutableSet.of(
          "accuracy",
          "assign_value",
          "bernoulli",
          "floor_divide",
          "full",
          "full_batch_size_like",
          "full_like",
          "share_data");

  private final Map<Tensor, Long> due = new HashMap<>();
  private final Map<Tensor, Long> found = new HashMap<>();
  private final Set<Tensor> fromSeed = new HashSet<>();

  /**
   * @param seed the gradient of the loss with respect to itself
   */
  GradientTrace(List<Node> nodes, Tensor loss, Tensor seed) {
    int start = nodes.indexOf(seed.producer());
    due.put(loss, 1L);
    Lists.reverse(nodes.subList(0, start)).forEach(this::expect);
    found.put(seed, 1L);
    fromSeed.add(seed);
    nodes.subList(start + 1, nodes.size()).forEach(this::follow);
  }

  boolean dependsOnGradients(Tensor tensor) {
    return fromSeed.contains(tensor);
  }

  /** Walks back from an op that updates a parameter. Empty if it does not come to its gradient. */
  Optional<Tensor> gradientOf(Tensor parameter, Node update) {
    Long fingerprint = due.get(parameter);
    Node node = update;
    for (int step = 0; step < LONGEST_UPDATE && !node.isGradient(); step++) {
      Iterable<Tensor> inputs = Iterables.limit(node.inputs(), LONGEST_UPDATE);
      Tensor input =
          Iterables.tryFind(inputs, found::containsKey)
              .or(Iterables.tryFind(inputs, fromSeed::contains))
              .orNull();
      if (input == null) {
        break;
      }
      if (fingerprint != null && fingerprint.equals(found.get(input))) {
        return Optional.of(input);
      }
      node = input.producer();
    }
    return Optional.empty();
  }

  private void expect(Node node) {
    String type = node.plainType();
    if (NO_GRADIENT.contains(type) || !Iterables.any(node.outputs(), due::containsKey)) {
      return;
    }
    String gradient =
        switch (type) {
          case "split", "split_with_num" -> "concat";
          case "unbind" -> "stack";
          case "add_n", "assign_out", "print" -> "assign";
          case "assign", "cast", "flip", "scale", "sign" -> type;
          default -> type + "_grad";
        };
    long share = numberOf(gradient, node) * total(node.outputs(), due);
    Set<Integer> chosen = FIRST_ONLY.contains(type) ? Set.of(0) : DIFFERENTIATED.get(type);
    for (int position = 0; position < node.operands().size(); position++) {
      if (chosen == null || chosen.contains(position)) {
        for (Tensor input : node.operand(position)) {
          if (input.isReal() && !input.stopsGradient()) {
            due.merge(input, share, Long::sum);
          }
        }
      }
    }
  }

  private void follow(Node node) {
    boolean isReached = Iterables.any(node.inputs(), fromSeed::contains);
    if (!isReached && !node.isGradient()) {
      return;
    }
    Iterables.addAll(fromSeed, node.outputs());
    // A gradient op that the seed does not reach is given zeros, or belongs to another loss.
    if (isLinear(node) && (isReached || Iterables.any(node.inputs(), GradientTrace::isZero))) {
      long fingerprint = numberOf(node.plainType(), node) * total(node.inputs(), found);
      node.outputs().forEach(result -> found.put(result, fingerprint));
    }
  }

  /** Whether the op could be part of a backward pass, and reads nothing that could not. */
  private boolean isLinear(Node node) {
    if (Iterables.any(
        node.inputs(), input -> fromSeed.contains(input) && !found.containsKey(input))) {
      return false;
    }
    return switch (node.plainType()) {
      case "assign", "cast", "flip", "print" -> true;
      case "scale" ->
          node.attributes().get("bias") instanceof Number bias && bias.doubleValue() == 0;
      case "add_n", "concat", "stack" ->
          node.operand(0).stream().allMatch(part -> found.containsKey(part) || isZero(part));
      default -> node.isGradient();
    };
  }

  private static boolean isZero(Tensor tensor) {
    Node node = tensor.producer();
    return node.type().equals("full_like") && Constants.is(node.operand(1), 0);
  }

  private static long total(Iterable<Tensor> tensors, Map<Tensor, Long> fingerprints) {
    long total = 0;
    for (Tensor tensor : tensors) {
      total += fingerprints.getOrDefault(tensor, 0L);
    }
    return total;
  }

  private static long numberOf(String gradientType, Node node) {
    return switch (gradientType) {
      case "add_n", "assign", "print" -> 1;
      case "sign" -> numberOf(0);
      case "scale" -> numberOf(Constants.single(node.operand(1)).orElse(Double.NaN).doubleValue());
      default -> scattered(gradientType.hashCode());
    };
  }

  private static long numberOf(double factor) {
    return factor == 1 ? 1 : scattered(Double.hashCode(factor));
  }

  /** It is odd, so that no product is zero, however long. */
  private static long scattered(int seed) {
    return new SplittableRandom(seed).nextLong() | 1;
  }
}
