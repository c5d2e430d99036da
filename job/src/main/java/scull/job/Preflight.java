package scull.job;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import scull.ir.analysis.Admission;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.UsageException;
import scull.ir.limit.Limit;
import scull.job.manifest.Manifests;
import scull.serialization.program.ProgramFiles;

/**
 * Keeps from Paddle the programs that would hang or crash it. Whatever else is wrong with a job
 * folder, the launcher reports.
 */
public final class Preflight {
  private Preflight() {}

  /**
   * @throws ScullException if the job is beyond a limit, or has an impossible block or shape
   */
  public static void check(Path job, Diagnostics diagnostics) {
    for (String name : ifReadable(() -> Manifests.job(job).common().files()).orElse(List.of())) {
      if (name.endsWith(".pb") && Files.isRegularFile(job.resolve(name))) {
        ifReadable(() -> ProgramFiles.read(job.resolve(name)))
            .ifPresent(program -> Admission.damage(program, name).forEach(diagnostics::report));
      }
    }
    diagnostics.throwIfErrors();
  }

  private static <T> Optional<T> ifReadable(Supplier<T> reading) {
    try {
      return Optional.of(reading.get());
    } catch (UsageException e) {
      if (Limit.caused(e)) {
        throw e;
      }
      return Optional.empty();
    }
  }
}
