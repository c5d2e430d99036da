package scull.plan.classic;

import scull.ir.op.Optimizer;
import scull.plan.Findings;
import scull.plan.Verdict.Difference;
import scull.plan.facts.Deviation;
import scull.plan.model.Model;

/** Paddle 2 changed how Adam and Lamb correct their bias. The old kernels cannot be told to. */
final class NewerOptimizers {
  private static final long PADDLE_2 = 2_000_000;
  private static final Difference ADAM =
      Difference.approximate(
          Deviation.of(Deviation.Kind.OLDER_KERNEL),
          "Adam's epsilon counts up to 32 times more on Paddle 1.8.5 in the first thousands of steps, so very small gradients move weights less",
          "",
          "a smaller epsilon narrows the difference; on the tables runtime, dense parameters have none");
  private static final Difference LAMB =
      Difference.approximate(
          Deviation.of(Deviation.Kind.OLDER_KERNEL),
          "Lamb has no bias correction on Paddle 1.8.5, so in the first thousands of steps its decay weighs otherwise against its gradient",
          "",
          "on the tables runtime, dense parameters keep Paddle 2's Lamb");

  private NewerOptimizers() {}

  static void judge(Model model, Findings findings) {
    if (model.main().version().orElse(0) >= PADDLE_2) {
      model
          .main()
          .allOps()
          .flatMap(op -> Optimizer.of(op).stream())
          .filter(optimizer -> optimizer.isAdam() || optimizer.isLamb())
          .forEach(
              optimizer -> findings.add(optimizer.parameter(), optimizer.isAdam() ? ADAM : LAMB));
    }
  }
}
