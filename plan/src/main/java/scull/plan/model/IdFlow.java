package scull.plan.model;

import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Lookup;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;

/** Carries a fact about lookups back to the variables that hold their ids. */
final class IdFlow {
  private IdFlow() {}

  /**
   * @param partly whether a lookup counts that may see only some of a variable's values
   */
  static <T> Map<String, T> back(
      Dataflow flow, boolean partly, Function<Lookup, Optional<T>> fact, BinaryOperator<T> merge) {
    Map<String, T> facts = new HashMap<>();
    // A branch may see only some of the ids.
    Stream<Op> lookups = partly ? flow.program().allOps() : flow.program().root().ops().stream();
    lookups
        .flatMap(op -> Lookup.forward(op).stream())
        .filter(lookup -> flow.writers(lookup.ids()).size() <= 1)
        .forEach(
            lookup -> fact.apply(lookup).ifPresent(it -> facts.merge(lookup.ids(), it, merge)));
    for (Op op : flow.program().root().ops().reverse()) {
      if (OpTraits.has(op, OpTraits.Trait.REARRANGES)
          || (partly && OpTraits.has(op, OpTraits.Trait.SELECTS))) {
        op.outputNames().stream()
            .map(facts::get)
            .filter(Objects::nonNull)
            .reduce(merge)
            .ifPresent(
                merged ->
                    Stream.concat(op.input(Slots.X).stream(), op.input("Input").stream())
                        .filter(name -> flow.writers(name).size() <= 1)
                        .forEach(name -> facts.merge(name, merged, merge)));
      }
    }
    return facts;
  }
}
