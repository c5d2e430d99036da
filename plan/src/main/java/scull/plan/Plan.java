package scull.plan;

import com.google.common.collect.ImmutableList;
import java.util.List;
import scull.plan.spec.JobSpec;

/**
 * Where each parameter lives, which rule updates it, and how faithfully. Programs, table
 * descriptions and reports all derive from this one value, so they cannot disagree.
 */
public record Plan(
    JobSpec spec,
    Names names,
    ImmutableList<ProgramPlan> programs,
    ImmutableList<SparseTable> sparse,
    ImmutableList<DenseTable> dense,
    ImmutableList<Verdict> verdicts) {
  /** The first table id that the plan leaves free. */
  public int tableCount() {
    return sparse.size() + dense.size();
  }

  /** State that no table holds, of which each trainer has its own. */
  public List<String> perTrainer() {
    return programs.stream()
        .flatMap(program -> program.model().state().stream())
        .distinct()
        .toList();
  }
}
