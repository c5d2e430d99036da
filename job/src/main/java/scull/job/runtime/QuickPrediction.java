package scull.job.runtime;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.List;
import java.util.function.Predicate;
import scull.ir.Program;
import scull.ir.op.Batched;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.passes.speed.BatchOps;
import scull.passes.speed.ReuseResults;
import scull.passes.speed.Scope;
import scull.plan.spec.Speedup;
import scull.verify.step.SameResults;

/**
 * Speeds up a program that only predicts. Layers are left as they are, since Paddle's predictor
 * fuses those itself, and other tools do not know the fused op.
 *
 * @param model the program whose variables it has
 * @param prefix starts the names of Scull's own variables
 * @param isOn whether the job leaves a pass on
 */
public record QuickPrediction(Program model, String prefix, Predicate<Speedup> isOn) {
  /** An older Paddle, which may have to load the result, lacks some ops. */
  private static final long PADDLE_2 = 2_000_000;

  /** The program as it is, unless the checker proves the new one. */
  public Program of(Program program, ImmutableSet<String> results) {
    long version = model.version().orElse(0);
    if (version > 0 && version < PADDLE_2) {
      return program;
    }
    Scope scope = new Scope(model, results, ImmutableSet.of(), prefix);
    Role plain = new Role("", program, Program.empty());
    Role quick = plain;
    for (SpeedPass pass : List.of(new ReuseResults(scope), new BatchOps(scope))) {
      quick = isOn.test(pass.speedup()) ? pass.apply(quick) : quick;
    }
    // Paddle's predictor does not fuse an op with an attribute that it does not know.
    return !quick.equals(plain) && SameResults.of(model, program, quick.main(), results)
        ? quick.main().mapOps(op -> ImmutableList.of(Batched.unmark(op)))
        : program;
  }
}
