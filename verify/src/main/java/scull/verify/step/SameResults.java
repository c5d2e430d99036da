package scull.verify.step;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import scull.ir.Program;
import scull.ir.analysis.Dataflow;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.ShapedOps;
import scull.verify.symbolic.Side;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** Compares two versions of a program that only predicts. */
public final class SameResults {
  private SameResults() {}

  /**
   * Whether both give these results by the same formulas, and have the same effects.
   *
   * @param model the program whose variables both have kept
   */
  public static boolean of(
      Program model, Program before, Program after, Collection<String> results) {
    Terms terms = new Terms();
    Dataflow names = Dataflow.of(model);
    Dataflow given = Dataflow.of(before);
    Side plain = new Side(terms, name -> names.var(name).isPresent());
    Side quick = plain.opposite();
    Optional<ShapedOps.Rules> rules = ShapedOps.Rules.of(model, List.of(after), terms);
    Machine expected = run(plain, before, given, rules);
    Machine actual = run(quick, after, given, rules);
    return results.stream().allMatch(name -> expected.value(name).equals(actual.value(name)))
        && plain.effects().keySet().equals(quick.effects().keySet());
  }

  private static Machine run(
      Side side, Program program, Dataflow given, Optional<ShapedOps.Rules> rules) {
    Machine machine =
        new Machine(
            side,
            "",
            program,
            name ->
                given.entryReaders(name).isEmpty()
                    ? side.terms().unset()
                    : side.terms().of(Term.Kind.FED, name));
    rules.ifPresent(machine::follow);
    machine.run(0);
    return machine;
  }
}
