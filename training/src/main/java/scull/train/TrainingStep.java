package scull.train;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Sets;
import java.util.List;
import java.util.Set;
import scull.ir.Internal;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.train.gradient.Backward;

/**
 * A model that trains: its forward, gradient and update ops, and what fills its variables.
 *
 * @param schedules by the rate variable that each drives; a job follows them, and no op does
 */
public record TrainingStep(
    Program main, Program startup, String loss, ImmutableMap<String, Schedule> schedules) {
  static final DiagnosticType TRAINS_ALREADY =
      DiagnosticType.error(
          "optimizer-twice",
          "an optimizer is stated, but the program has gradient or update ops of its own",
          "remove the stated optimizer, or save the program before minimize");

  /**
   * Adds gradient and update ops to a forward program. It trains each parameter that the loss
   * depends on, unless that is marked {@code STOP_GRADIENT}.
   *
   * @param loss a variable that holds one number
   * @throws ScullException if the loss is unfit, the optimizer names no such parameter, or an op
   *     between a parameter and the loss has no gradient rule
   */
  public static TrainingStep derive(
      Program forward, Program startup, String loss, Optimizer optimizer) {
    return derive(forward, startup, loss, optimizer, ImmutableSet.of());
  }

  /**
   * For one of several programs under the same optimizer.
   *
   * @param elsewhere parameters that the optimizer may name, though this program lacks them
   * @hidden
   */
  @Internal
  public static TrainingStep derive(
      Program forward, Program startup, String loss, Optimizer optimizer, Set<String> elsewhere) {
    requireForward(forward);
    Assignment assignment = Assignment.of(optimizer, Sets.union(parametersOf(forward), elsewhere));
    List<String> trained = Backward.trainable(forward).stream().filter(assignment::trains).toList();
    return Updates.append(Backward.of(forward, loss, trained), startup, loss, assignment);
  }

  /**
   * The names that an optimizer may list, frozen or not.
   *
   * @hidden
   */
  @Internal
  public static ImmutableSet<String> parametersOf(Program program) {
    return program.root().vars().stream()
        .filter(var -> var.is(Var.Flag.PARAMETER))
        .map(Var::name)
        .collect(toImmutableSet());
  }

  /**
   * Whether the program has no gradient op and no update.
   *
   * @hidden
   */
  @Internal
  public static boolean isForward(Program program) {
    return program.allOps().noneMatch(TrainingStep::trains);
  }

  /**
   * Refuses a program that has gradient or update ops.
   *
   * @hidden
   */
  @Internal
  public static void requireForward(Program program) {
    if (!isForward(program)) {
      throw new ScullException(TRAINS_ALREADY.with());
    }
  }

  private static boolean trains(Op op) {
    return op.role().isBackward() || scull.ir.op.Optimizer.changesWeights(op);
  }
}
