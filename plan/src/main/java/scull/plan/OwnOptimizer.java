package scull.plan;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static scull.plan.Verdict.Difference.approximate;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import scull.ir.op.Optimizer;
import scull.ir.op.OptimizerState;
import scull.ir.op.OptimizerState.Average;
import scull.ir.op.RowStart;
import scull.plan.facts.Counting;
import scull.plan.facts.Deviation;
import scull.plan.facts.RowFormat;
import scull.plan.facts.RowFormat.CatchUp;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;

/**
 * How trainers would train a remote table with its programs' own optimizers.
 *
 * @param differences what would still differ from local training
 */
record OwnOptimizer(
    ImmutableList<RowUpdate> updates,
    CatchUp catchUp,
    ImmutableList<Verdict.Difference> differences) {
  /**
   * Writers that do not wait for each other all take the same share off an average, each from a
   * value that the others have not reduced yet. It swings ever wider once those shares add up to
   * about 1.57, and this leaves half of that for pushes that are late.
   */
  private static final double MOST_FORGOTTEN = 0.801;

  /**
   * Pushes on a busy machine are later than that. Adam learns as well without its momentum, so it
   * can afford a wider margin.
   */
  private static final double MOST_FORGOTTEN_OF_ADAM = 0.401;

  /**
   * Adagrad never diverges. But all writers take a full step from a sum that lacks each other's
   * squares, and beyond this many the servers' Adagrad learns better.
   */
  private static final int MOST_ADAGRAD_WRITERS = 16;

  /** Empty if they cannot, or if the servers would do better. */
  static Optional<OwnOptimizer> of(List<TableUse> uses, JobSpec job) {
    if (job.mode() != Mode.SYNC
        && writers(job) > MOST_ADAGRAD_WRITERS
        && uses.stream().flatMap(use -> use.optimizer().stream()).anyMatch(Optimizer::isAdagrad)
        && Hindrance.toRule(uses).isEmpty()) {
      return Optional.empty();
    }
    List<RowUpdate> updates = new ArrayList<>();
    List<Verdict.Difference> differences = new ArrayList<>();
    CatchUp catchUp = CatchUp.NONE;
    for (TableUse use : uses) {
      if (use.optimizer().isEmpty()) {
        continue;
      }
      Optional<RowUpdate> found =
          RowUpdate.of(use, job.heter().isPresent())
              .flatMap(
                  update ->
                      job.mode() == Mode.SYNC
                          ? Optional.of(update)
                          : stable(update, writers(job), differences));
      if (found.isEmpty()) {
        return Optional.empty();
      }
      RowUpdate update = found.get();
      updates.add(update);
      if (update.movesAbsentRows()) {
        catchUp = job.mode() == Mode.SYNC && uses.size() == 1 ? update.catchUp() : CatchUp.NONE;
        if (catchUp == CatchUp.NONE) {
          differences.add(withoutCatchUp(update, job));
        }
      }
    }
    return Optional.of(
        new OwnOptimizer(
            ImmutableList.copyOf(updates), catchUp, ImmutableList.copyOf(differences)));
  }

  /** The loops that may update one row at the same time. */
  private static long writers(JobSpec job) {
    int processes =
        job.heter().stream()
            .flatMap(heter -> heter.replicas().stream())
            .reduce(job.trainers(), Math::max);
    return (long) processes * job.threads();
  }

  /** The update in a form whose changes can be added up, whenever each of them arrives. */
  private static Optional<RowUpdate> stable(
      RowUpdate written, long writers, List<Verdict.Difference> differences) {
    RowUpdate update = written;
    for (Average average : written.averages().toList()) {
      boolean isAdams =
          average.slot().equals(OptimizerState.FIRST_MOMENT)
              && written.memory().powers().size() == 2;
      double most = isAdams && writers > 1 ? MOST_FORGOTTEN_OF_ADAM : MOST_FORGOTTEN;
      if (writers * (1 - average.keeps()) <= most && average.keeps() > 0) {
        continue;
      }
      boolean isUnused = average.keeps() == 0 && !average.squares();
      if (!(isUnused || isAdams) || update.training().unkept().isPresent()) {
        return Optional.empty();
      }
      update = update.without(average);
      if (!isUnused) {
        differences.add(
            approximate(
                Deviation.of(Deviation.Kind.NO_MOMENTUM),
                "its rows take Adam's steps with beta1 = 0, because the momentum of "
                    + writers
                    + " writers that do not wait for each other could diverge",
                written.use().atOptimizer(),
                "use sync mode, or at most "
                    + Math.max(1, (long) (most / (1 - average.keeps())))
                    + " trainers and threads in all"));
      }
    }
    return Optional.of(update).filter(found -> !found.memory().overwrites());
  }

  private static Verdict.Difference withoutCatchUp(RowUpdate update, JobSpec job) {
    String type = update.training().optimizer().type();
    String cause = update.training().decay().isEmpty() ? type : type + " with weight decay";
    String limit =
        update.catchUp() == CatchUp.NONE
            ? "no formula makes up for the steps that a row missed"
            : job.mode() == Mode.SYNC
                ? "a table of several programs cannot make up for the steps that a row missed"
                : "only sync mode makes up for the steps that a row missed";
    return approximate(
        Deviation.of(Deviation.Kind.ABSENT_ROWS),
        cause + " also moves the rows that a batch lacks, and " + limit,
        update.use().atOptimizer(),
        "use SGD, Adagrad, or Adam with lazy_mode=True, without decay; or, if the table fits on a trainer, set \"placement: trainer\" for it in job.yaml");
  }

  RowFormat format(RowStart start, long seed, Counting counting, String table, Names names) {
    ImmutableList<RowFormat.State> state =
        updates.stream().flatMap(update -> update.state().stream()).collect(toImmutableList());
    return new RowFormat(
        start,
        seed,
        state,
        updates.stream()
            .flatMap(update -> update.memory().powers().stream())
            .distinct()
            .collect(toImmutableList()),
        catchUp,
        IntStream.range(0, catchUp == CatchUp.NONE ? 0 : 1 + state.size())
            .mapToObj(part -> names.probe(table, part))
            .collect(toImmutableList()),
        counting);
  }
}
