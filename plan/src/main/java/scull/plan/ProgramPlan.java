package scull.plan;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.List;
import java.util.Optional;
import scull.ir.batch.Cause;
import scull.plan.model.BatchUse;
import scull.plan.model.Model;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.RuntimeKind;
import scull.plan.spec.Speedup;
import scull.plan.spec.WorkerFit;
import scull.train.Schedule;

/**
 * The part of a {@link Plan} that concerns one program. This is what passes work from.
 *
 * @param index the program's position in the job
 * @param sparse the tables that it looks up, by name
 * @param dense the tables that hold its dense parameters
 * @param pushes by table name, for the remote tables that it trains
 * @param schedules from job.yaml, by the rate variable that each drives
 */
public record ProgramPlan(
    int index,
    Model model,
    JobSpec spec,
    Names names,
    ImmutableMap<String, SparseTable> sparse,
    ImmutableList<DenseTable> dense,
    ImmutableMap<String, Push> pushes,
    ImmutableMap<String, Schedule> schedules,
    BatchUse batchUse) {
  public Mode mode() {
    return spec.mode();
  }

  /** Whether several trainers share each batch, and can meet in the middle of a step. */
  public boolean splitsBatches() {
    return mode() == Mode.SYNC && spec.trainers() > 1 && spec.runtime() == RuntimeKind.TABLES;
  }

  /** Whether they combine the sums and means in the loss before they use them. */
  public boolean combinesTotals() {
    return splitsBatches() && !batchUse.analysis().totals().isEmpty();
  }

  /** An op for which several sync trainers would not train as one does on their combined batch. */
  public Optional<Cause> coupling() {
    return batchUse.analysis().cause().filter(cause -> !combinesTotals()).or(batchUse::bypass);
  }

  public Optional<SparseTable> remote(String name) {
    return Optional.ofNullable(sparse.get(name))
        .filter(table -> table.holding().trainersPullRows());
  }

  public List<DenseTable> trainedDense() {
    return dense.stream().filter(table -> table.trainedBy().contains(index)).toList();
  }

  /** Whether every step sends its changes to the dense tables, and takes others' from there. */
  public boolean sendsEachStep() {
    return mode() == Mode.ASYNC || mode() == Mode.HALF_ASYNC;
  }

  /**
   * Whether pushes are averaged over the trainers, as the changes to geo's copies are. The other
   * rules undo any factor.
   */
  public boolean averages(SparseTable table) {
    return mode() == Mode.GEO
        && spec.trainers() > 1
        && table.rule().filter(ServerRule.Sgd.class::isInstance).isPresent();
  }

  private boolean sendsChanges(DenseTable table) {
    return sendsEachStep() && !table.summary() && table.trainedBy().contains(index);
  }

  /** Whether steps train its weights in place, and the launcher trades their changes. */
  public boolean keeps(DenseTable table) {
    return sendsChanges(table)
        && spec.runs(Speedup.KEEP_DENSE_WEIGHTS)
        && WorkerFit.launcherSteps(spec);
  }

  /** The variables that a dense table is pulled into, in table order. */
  public List<String> receivers(DenseTable table) {
    return sendsChanges(table) && !keeps(table)
        ? table.parameters().stream().map(names::received).toList()
        : table.parameters();
  }
}
