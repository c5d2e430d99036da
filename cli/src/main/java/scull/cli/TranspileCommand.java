package scull.cli;

import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import scull.ir.diagnostic.Diagnostics;
import scull.job.Job;
import scull.job.Sources;
import scull.job.Transpiler;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.report.job.JobSummary;

@Command(
    name = "transpile",
    description = "Rewrites a training program into a parameter-server job.",
    sortOptions = false)
final class TranspileCommand extends Subcommand implements Runnable {
  @Parameters(
      paramLabel = "MODEL",
      arity = "0..*",
      description =
          "A folder with main.pb and startup.pb, or the prefix of what paddle.jit.save wrote. Several share their parameters by name, and train in turn.")
  private List<Path> models = List.of();

  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "JOB",
      description = "The folder to write.")
  private Path output;

  @Option(
      names = "--main",
      paramLabel = "FILE",
      description = "The main program, in place of MODEL.")
  private @Nullable Path main;

  @Option(
      names = "--startup",
      paramLabel = "FILE",
      description = "The startup program, in place of MODEL.")
  private @Nullable Path startup;

  @Mixin private SpecOptions options;

  @Mixin private JsonOption json;

  @Override
  public void run() {
    JobSpec spec = options.spec();
    Diagnostics diagnostics = new Diagnostics();
    Job job = Transpiler.transpile(sources(diagnostics), spec, diagnostics);
    job.write(output);
    tell(diagnostics.all());
    JobSummary summary = new JobSummary(job, output);
    print(json.isSet() ? summary.json(diagnostics.all()) : summary.text());
  }

  private List<Source> sources(Diagnostics notes) {
    if (main != null && startup != null && models.isEmpty()) {
      return List.of(Sources.read(main, startup, Optional.empty(), notes));
    }
    if (main != null || startup != null || models.isEmpty()) {
      throw wrongUsage("give either MODEL, or both --main and --startup");
    }
    return models.stream().map(model -> Sources.read(model, notes)).toList();
  }
}
