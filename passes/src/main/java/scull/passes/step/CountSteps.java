package scull.passes.step;

import scull.ir.DataType;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.edit.Emitter.Binary;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.passes.StoredValues;
import scull.plan.Names;
import scull.plan.ProgramPlan;

/**
 * Has the program count its steps and add up its losses, since the launcher cannot fetch from
 * inside Paddle's own loop.
 *
 * <pre>
 * loss = mean(X: y)   =>   loss = mean(X: y)
 *                          loss_total = elementwise_add(X: loss_total, Y: loss)
 *                          steps = scale(X: steps) {bias: 1.0}
 * </pre>
 */
public record CountSteps(ProgramPlan plan) implements RolePass {
  /** Counts are doubles: a float stops counting at 2^24. */
  public static final TensorType COUNT = TensorType.of(DataType.FLOAT64, 1);

  @Override
  public Role apply(Role role) {
    Names names = plan.names();
    Edit main = new Edit(role.main(), names.prefix());
    Edit startup = new Edit(role.startup(), names.prefix());
    Emitter measure = main.emitter(OpRole.FORWARD);
    String total = StoredValues.declare(main, startup, names.lossTotal(), COUNT, 0);
    plan.model()
        .loss()
        .ifPresent(
            loss -> {
              measure.applyInto(
                  total, Binary.ADD, total, measure.mean(measure.cast(loss, DataType.FLOAT64)));
              main.insertAfter(Dataflow.of(role.main()).atExit(loss).writer(), measure.take());
            });
    Emitter count = main.emitter(OpRole.OPTIMIZE);
    String steps = StoredValues.declare(main, startup, names.steps(), COUNT, 0);
    count.scaleInto(steps, steps, 1, 1);
    main.append(count.take());
    return role.with(main, startup);
  }
}
