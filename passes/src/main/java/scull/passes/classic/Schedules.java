package scull.passes.classic;

import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Var;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.passes.step.CountSteps;
import scull.passes.step.ScheduleOps;
import scull.plan.classic.ClassicPlan;
import scull.plan.model.Rate;

/** Writes job.yaml's schedules as ops that count their own steps. */
public final class Schedules {

  private Schedules() {}

  /** The step count, if a schedule needs one. */
  public static Optional<Var> counter(ClassicPlan plan) {
    return Optional.of(
            Var.of(plan.names().steps(), CountSteps.COUNT).with(Var.Flag.PERSISTABLE, true))
        .filter(unused -> !plan.program().schedules().isEmpty());
  }

  /** Ops that set each scheduled rate, and then add {@code stride} to the count. */
  static List<Op> step(ClassicPlan plan, Edit edit, int stride) {
    Emitter emit = edit.emitter(OpRole.LEARNING_RATE);
    counter(plan)
        .ifPresent(
            steps -> {
              edit.declare(steps);
              plan.program()
                  .schedules()
                  .forEach(
                      (rate, schedule) -> {
                        edit.declare(plan.var(rate));
                        double base = Rate.initialValue(plan.program().model(), rate).orElseThrow();
                        String value = new ScheduleOps(emit, base).rate(schedule, steps.name());
                        emit.copyInto(rate, emit.cast(value, edit.tensor(rate).dataType()));
                      });
              emit.scaleInto(steps.name(), steps.name(), 1, stride);
            });
    return emit.take();
  }

  static void start(ClassicPlan plan, Edit startup) {
    counter(plan)
        .ifPresent(
            steps -> {
              startup.declare(steps);
              Emitter emit = startup.emitter(OpRole.FORWARD);
              emit.fill(steps.name(), 0);
              startup.append(emit.take());
            });
  }
}
