package scull.api;

import com.google.common.collect.ImmutableList;
import java.nio.file.Path;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.UsageException;
import scull.job.Job;
import scull.passes.Role;
import scull.plan.Verdict;

/** A parameter-server job that has been through the check. It is immutable. */
public final class CheckedJob {
  private final Job job;
  private final ImmutableList<Diagnostic> diagnostics;

  CheckedJob(Job job, ImmutableList<Diagnostic> diagnostics) {
    this.job = job;
    this.diagnostics = diagnostics;
  }

  /**
   * Tells what the command line would print before launch.
   *
   * @return the notices and warnings, in order
   */
  public ImmutableList<Diagnostic> diagnostics() {
    return diagnostics;
  }

  /**
   * Tells where each parameter lives, and how faithfully it trains.
   *
   * @return one verdict for each parameter
   */
  public ImmutableList<Verdict> verdicts() {
    return job.plan().verdicts();
  }

  /**
   * Gives the rewritten programs.
   *
   * @return the trainer, the stages of a pipeline, or the classic runtime's trainers and servers
   */
  public ImmutableList<Role> roles() {
    return job.roles();
  }

  /**
   * Writes the job for {@code scull run}, whole or not at all.
   *
   * @param folder absent, empty, or an earlier job
   * @throws UsageException if it holds anything else, or cannot be written
   */
  public void write(Path folder) {
    job.write(folder);
  }
}
