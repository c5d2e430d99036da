package scull.plan.classic;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.Optional;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.plan.Names;
import scull.plan.Plan;
import scull.plan.ProgramPlan;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;

/**
 * The plan of a job on the classic runtime.
 *
 * @param main the user's program, pruned, with every table declared as a plain tensor
 * @param remote the tables whose rows trainers pull; they receive every other parameter whole
 * @param trainerSuffix such as {@code .trainer_}, to be followed by a rank
 * @param communicator the flags of Paddle's communicator; empty if trainers do without it
 */
public record ClassicPlan(
    Plan plan,
    Program main,
    Program startup,
    Division division,
    ImmutableList<Placement> placements,
    ImmutableMap<String, Placement> remote,
    ImmutableList<Stored> stored,
    String trainerSuffix,
    ImmutableMap<String, String> communicator) {
  public ProgramPlan program() {
    return plan.programs().get(0);
  }

  public JobSpec spec() {
    return plan.spec();
  }

  public Names names() {
    return plan.names();
  }

  public boolean isSync() {
    return spec().mode() == Mode.SYNC;
  }

  public boolean isGeo() {
    return spec().mode() == Mode.GEO;
  }

  public boolean communicates() {
    return !communicator.isEmpty();
  }

  public Var var(String name) {
    return Dataflow.of(main).var(name).orElseThrow();
  }

  /** The name under which a trainer's part of a gradient reaches its server. */
  public String sentName(String gradient, Slice slice, int rank) {
    return gradient + slice.suffix() + (isSync() ? trainerSuffix + rank : "");
  }

  /**
   * Whether each slice of a gradient travels with one more row, which its server drops. Paddle does
   * not send a slice without rows, and without barriers only an arrival sets off an update.
   */
  public boolean carriesSpareRow(Placement placement, String gradient) {
    return !isSync() && !communicates() && placement.stepsWithoutRows(var(gradient));
  }

  /** Whether trainers weigh what they send by their share of the combined batch, or geo round. */
  public boolean weighsMessages() {
    return spec().trainers() > 1 && (isGeo() || (isSync() && !program().batchUse().sums()));
  }

  /** What a trainer sends to make the servers' rates take a step, where no barrier does. */
  public Optional<String> tick() {
    boolean hasRate = !division.rate().isEmpty() || !program().schedules().isEmpty();
    return hasRate && !isSync() && !isGeo()
        ? Optional.of(names().prefix() + "tick")
        : Optional.empty();
  }
}
