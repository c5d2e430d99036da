package scull.verify.step;

import java.util.HashSet;
import java.util.Set;
import scull.ir.Op;
import scull.ir.op.BasicOps;
import scull.ir.op.OpTraits;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Surroundings;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** What holds for the variables of every role, whichever runtime runs it. */
public abstract class RoleRules implements Surroundings {
  private final Reference input;
  private final Findings findings;
  private final Terms terms;
  private final Clock clock;
  private final Set<String> readBeforeSet = new HashSet<>();
  private final Set<String> setFromSteps = new HashSet<>();

  protected RoleRules(Comparison comparison) {
    this.input = comparison.input();
    this.findings = comparison.findings();
    this.terms = comparison.terms();
    this.clock = new Clock(input);
  }

  /** One of the user's stored variables, when the step starts. */
  protected final Term stored(String name) {
    return input.promises().schedules().containsKey(name)
        ? terms.symbol("a rate that ignores the schedule of", terms.stored(name))
        : terms.stored(name);
  }

  @Override
  public void reads(Site site, String name, Term value) {
    if (value.kind() != Term.Kind.RESULT && !setFromSteps.contains(name)) {
      readBeforeSet.add(name);
    }
    checkRead(site, name, value, input.readsUnset(name), terms, findings);
  }

  /** Reports the read of a variable that does not hold what its name promises. */
  public static void checkRead(
      Site site, String name, Term value, boolean mayBeUnset, Terms terms, Findings findings) {
    if (value.kind() != Term.Kind.SYMBOL) {
      return;
    }
    String reading = site.op().type() + " reads \"" + name + "\"";
    if (value.equals(terms.hollow())) {
      findings.value(
          site.describe(), reading + " locally, but that table is remote, and holds nothing here");
    } else if (value.equals(terms.scaledByPush())) {
      findings.gradient(site.describe(), reading + " after a push has scaled it in place");
    } else if (value.equals(terms.unset()) && !mayBeUnset && needsItsInputs(site.op())) {
      findings.value(site.describe(), reading + ", which nothing has written or sent here");
    }
  }

  /** Gradient ops, sums and control flow may name values that never come to exist. */
  private static boolean needsItsInputs(Op op) {
    return OpTraits.isPure(op) && OpTraits.forwardType(op).isEmpty() && !BasicOps.isSum(op);
  }

  @Override
  public Term writes(Site site, String name, Term value) {
    if (input.isFeed(name) && !input.step().writers().containsKey(name)) {
      findings.value(site.describe(), site.op().type() + " overwrites the feed \"" + name + "\"");
    }
    Term recognised = clock.recognise(name, value);
    if (!recognised.equals(value) && setFromSteps.add(name) && readBeforeSet.contains(name)) {
      findings.value(
          site.describe(), "\"" + name + "\" is set for this step only after an op has read it");
    }
    return recognised;
  }
}
