package scull.passes.step;

import java.util.List;
import scull.ir.DataType;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.edit.Emitter.Binary;
import scull.ir.op.OptimizerState;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.passes.StoredValues;
import scull.plan.Names;
import scull.plan.ProgramPlan;
import scull.plan.model.Rate;
import scull.plan.model.StepCounter;
import scull.plan.spec.Mode;

/**
 * Makes every rate schedule follow the steps of all trainers together.
 *
 * <pre>
 *                                  step = elementwise_add(X: steps, Y: other_steps)
 * n = increment(X: n)         =>   n = scale(X: step) {bias: -1.0}
 *                                  n = increment(X: n)
 * </pre>
 *
 * A schedule from job.yaml becomes ops that write the optimizer's rate variable.
 */
public record FollowGlobalStep(ProgramPlan plan) implements RolePass {
  @Override
  public Role apply(Role role) {
    List<StepCounter> counters = StepCounter.findAll(Dataflow.of(role.main()));
    List<OptimizerState.Power> powers = sharedPowers();
    if (counters.isEmpty() && plan.schedules().isEmpty() && powers.isEmpty()) {
      return role;
    }
    Names names = plan.names();
    Edit main = new Edit(role.main(), names.prefix());
    Edit startup = new Edit(role.startup(), names.prefix());
    Emitter emit = main.emitter(OpRole.LEARNING_RATE);
    String step =
        emit.apply(
            Binary.ADD,
            StoredValues.declare(main, startup, names.steps(), CountSteps.COUNT, 0),
            StoredValues.declare(main, startup, names.otherSteps(), CountSteps.COUNT, 0));
    for (StepCounter counter : counters) {
      String count = main.temporary("count", CountSteps.COUNT);
      emit.scaleInto(
          count, step, counter.stride(), Rate.initialValue(plan.model(), counter.name()).orElse(0));
      store(emit, main, counter.name(), count);
    }
    for (OptimizerState.Power power : powers) {
      String factor =
          emit.apply(Binary.POWER, emit.constant(DataType.FLOAT64, power.base(), 1), step);
      store(
          emit,
          main,
          power.variable(),
          emit.scale(factor, Rate.initialValue(plan.model(), power.variable()).orElseThrow()));
    }
    plan.schedules()
        .forEach(
            (rate, schedule) ->
                store(
                    emit,
                    main,
                    rate,
                    new ScheduleOps(emit, Rate.initialValue(plan.model(), rate).orElseThrow())
                        .rate(schedule, step)));
    main.prepend(emit.take());
    return role.with(main, startup);
  }

  /**
   * All trainers add to the moments in a row, so their bias correction must count all trainers'
   * steps. Sync trainers take every step themselves.
   */
  private List<OptimizerState.Power> sharedPowers() {
    return plan.pushes().values().stream()
        .filter(push -> plan.mode() != Mode.SYNC)
        .flatMap(push -> push.training().stream())
        .flatMap(training -> new OptimizerState(training.optimizer()).powers().stream())
        .filter(
            power ->
                power.base() > 0 && Rate.initialValue(plan.model(), power.variable()).isPresent())
        .toList();
  }

  private void store(Emitter emit, Edit main, String target, String value) {
    TensorType type = main.tensor(target);
    emit.reshapeInto(target, emit.cast(value, type.dataType()), type.shape());
    if (plan.spec().threads() > 1) {
      // Each thread works the value out afresh, and must not see another's half done.
      main.declare(main.var(target).with(Var.Flag.PERSISTABLE, false));
    }
  }
}
