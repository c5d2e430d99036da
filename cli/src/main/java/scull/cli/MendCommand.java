package scull.cli;

import java.nio.file.Path;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import scull.job.manifest.StoredJob;
import scull.job.mend.Mending;

@Command(
    name = "mend",
    description =
        "Writes a job of an earlier Scull as this one runs it, without the faults fixed since.")
final class MendCommand extends Subcommand implements Runnable {
  @Parameters(paramLabel = "JOB", description = "A job folder.")
  private Path job;

  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "FOLDER",
      description = "The folder to write. It may be JOB.")
  private Path output;

  @Override
  public void run() {
    Mending mending = Mending.of(StoredJob.read(job));
    mending.write(output);
    tell(mending.diagnostics());
    print("Wrote " + output + "\n");
  }
}
