package scull.plan.metric;

import com.google.common.collect.ImmutableMap;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Slots;
import scull.plan.model.Model;

/**
 * Finds the stored numbers to which a model adds something of every batch, such as its count of
 * right answers. Evaluation sums what would be added, and so leaves the counter as it is.
 */
final class Counters {
  private Counters() {}

  /** For each counter, the variable that is added to it. */
  static ImmutableMap<String, String> of(Model model, Lineage lineage) {
    Dataflow flow = lineage.flow();
    ImmutableMap.Builder<String, String> found = ImmutableMap.builder();
    for (String name : model.state()) {
      if (flow.writers(name).size() == 1 && lineage.shape(name).stream().allMatch(n -> n == 1)) {
        addend(name, lineage)
            .filter(addend -> followsTheBatchAlone(addend, model, flow))
            .ifPresent(addend -> found.put(name, addend));
      }
    }
    return found.buildOrThrow();
  }

  private static Optional<String> addend(String counter, Lineage lineage) {
    return lineage
        .writer(counter)
        .flatMap(
            op ->
                op.type().equals("assign")
                    ? op.firstInput(Slots.X).flatMap(lineage::writer)
                    : Optional.of(op))
        .filter(op -> op.type().equals("elementwise_add") || op.type().equals("sum"))
        .map(Op::inputNames)
        .filter(terms -> terms.size() == 2 && Collections.frequency(terms, counter) == 1)
        .map(terms -> terms.get(1 - terms.indexOf(counter)));
  }

  private static boolean followsTheBatchAlone(String addend, Model model, Dataflow flow) {
    List<Integer> sources = flow.sourcesOf(addend);
    List<String> read = sources.stream().flatMap(op -> flow.reads(op).stream()).toList();
    return sources.stream().map(flow::op).allMatch(Lineage::isForward)
        && read.stream().anyMatch(flow::isFeed)
        && Collections.disjoint(read, model.state());
  }
}
