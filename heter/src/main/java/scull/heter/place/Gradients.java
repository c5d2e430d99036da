package scull.heter.place;

import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import scull.heter.step.Step;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.op.BasicOps;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;

/** Pairs each gradient op with the forward op that it differentiates. */
final class Gradients {
  private static final String MARK = Slots.gradientOf("");

  private Gradients() {}

  /** By the position of the gradient op. Sums of parts, and updates, have no forward op. */
  static Map<Integer, Integer> pair(Step step) {
    Map<Integer, Integer> pairs = new HashMap<>();
    for (int op = 0; op < step.size(); op++) {
      Op gradient = step.op(op);
      boolean differentiates =
          OpTraits.forwardType(gradient).isPresent()
              || (gradient.role().isBackward() && !BasicOps.isSum(gradient));
      if (step.isBackward(op) && differentiates) {
        Integer index = op;
        forwardOf(step, op).ifPresent(forward -> pairs.put(index, forward));
      }
    }
    return pairs;
  }

  /**
   * The forward op wrote a value that the gradient op reads, or reads the gradient of. Some, such
   * as that of scale, read no forward value at all, so only the gradient's name can tell.
   */
  private static Optional<Integer> forwardOf(Step step, int index) {
    Op gradient = step.op(index);
    Dataflow flow = step.flow();
    List<String> read = gradient.inputNames();
    List<Integer> named =
        read.stream()
            .filter(name -> name.contains(MARK))
            .flatMap(name -> flow.writers(name.substring(0, name.lastIndexOf(MARK))).stream())
            .filter(step::isForward)
            .toList();
    String type = OpTraits.forwardType(gradient).orElse(gradient.type());
    Predicate<Integer> hasType = op -> step.isForward(op) && step.op(op).type().equals(type);
    Comparator<Integer> byLikeness =
        Comparator.<Integer>comparingLong(
                op ->
                    read.stream()
                        .filter(
                            name -> flow.reads(op).contains(name) || flow.writes(op).contains(name))
                        .count())
            .thenComparing(Comparator.naturalOrder());
    return named.stream()
        .filter(hasType)
        .max(byLikeness)
        .or(
            () ->
                read.stream()
                    .filter(name -> OpTraits.forwardType(gradient).isPresent())
                    .flatMap(
                        name ->
                            Stream.concat(flow.writers(name).stream(), flow.readers(name).stream()))
                    .filter(hasType)
                    .max(byLikeness))
        .or(() -> named.stream().max(Comparator.naturalOrder()));
  }
}
