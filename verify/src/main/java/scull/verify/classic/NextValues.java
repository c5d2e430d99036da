package scull.verify.classic;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import scull.ir.op.Slots;
import scull.verify.step.Comparison;
import scull.verify.step.Reference;
import scull.verify.symbolic.Term;

/** Checks that some role computes each stored variable's next value as the input does. */
final class NextValues {
  private final Comparison comparison;
  private final Reference input;
  private final Set<String> covered = new HashSet<>();

  NextValues(Comparison comparison) {
    this.comparison = comparison;
    this.input = comparison.input();
  }

  /** What no role has been seen to compute stays as it was. Call it last. */
  void expectRestUnchanged() {
    for (String name : input.step().writers().keySet()) {
      if (input.isStored(name) && !covered.contains(name)) {
        comparison.expectNext(name, input.entry(name), "job.json");
      }
    }
  }

  void expect(String name, Term actual, String place) {
    covered.add(name);
    Term expected = input.step().value(name);
    comparison.expectNext(
        name,
        isPowerOfBeta(expected, actual, "1") || isPowerOfBeta(expected, actual, "2")
            ? expected
            : actual,
        place);
  }

  /** Adam multiplies its powers by beta, and a separate op may do that in its place. */
  private static boolean isPowerOfBeta(Term expected, Term actual, String which) {
    if (!expected.is("adam", "Beta" + which + "PowOut")) {
      return false;
    }
    List<Term> beta = expected.inputs("Beta" + which + "Tensor");
    return actual.inputs(Slots.X).equals(expected.inputs("Beta" + which + "Pow"))
        && (beta.isEmpty()
            ? actual.isUnary("scale")
                && actual.op().number("bias", 0) == 0
                && actual.op().number("scale", 1)
                    == expected.op().number("beta" + which, which.equals("1") ? 0.9 : 0.999)
            : actual.isBinary("elementwise_mul") && actual.inputs(Slots.Y).equals(beta));
  }
}
