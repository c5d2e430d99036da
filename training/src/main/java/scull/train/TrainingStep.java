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
import scull.ir.diagnostic.Wording;
import scull.ir.op.Lookup;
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
  static final DiagnosticType LAZY_ADAMW =
      DiagnosticType.error(
          "lazy-adamw",
          "Paddle has no lazy AdamW for the sparse rows of %s",
          "turn lazy_mode off, or give the tables a group of their own with lazy Adam");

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
    return deriveAmongOthers(forward, startup, loss, optimizer, ImmutableSet.of());
  }

  /**
   * For one of several programs under the same optimizer.
   *
   * @param elsewhere parameters that the optimizer may name, though this program lacks them
   * @hidden
   */
  @Internal
  public static TrainingStep deriveAmongOthers(
      Program forward, Program startup, String loss, Optimizer optimizer, Set<String> elsewhere) {
    requireForward(forward);
    Assignment assignment = Assignment.of(optimizer, Sets.union(parametersOf(forward), elsewhere));
    List<String> trained = Backward.trainable(forward).stream().filter(assignment::trains).toList();
    Set<String> dense = underAdamW(forward, trained, assignment);
    return Updates.append(Backward.of(forward, loss, trained, dense), startup, loss, assignment);
  }

  /** Paddle's AdamW crashes on sparse rows. It moves every row anyway, and so takes them all. */
  private static Set<String> underAdamW(
      Program forward, List<String> trained, Assignment assignment) {
    Set<String> names =
        trained.stream()
            .filter(name -> assignment.optimizerOf(name).kind() == Optimizer.Kind.ADAMW)
            .collect(toImmutableSet());
    List<String> lazy =
        forward
            .allOps()
            .flatMap(op -> Lookup.forward(op).stream())
            .filter(Lookup::hasSparseGradient)
            .map(Lookup::table)
            .filter(
                name ->
                    names.contains(name) && assignment.optimizerOf(name).get(Hyper.LAZY_MODE) != 0)
            .distinct()
            .toList();
    if (!lazy.isEmpty()) {
      throw new ScullException(LAZY_ADAMW.with(Wording.list(lazy)));
    }
    return names;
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
