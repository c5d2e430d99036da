package scull.cli;

import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import scull.ir.diagnostic.Diagnostics;
import scull.job.serve.Inference;
import scull.job.serve.SavedModels;
import scull.passes.serve.Signature;
import scull.plan.model.Source;
import scull.report.serve.InferenceSummary;
import scull.serialization.files.OutputFiles;
import scull.serialization.program.ProgramFiles;

@Command(
    name = "infer",
    description = "Rewrites a program into a test program that pulls its embeddings from servers.",
    sortOptions = false)
final class InferCommand extends Subcommand implements Runnable {
  @Parameters(
      paramLabel = "MODEL",
      description = "A model folder, a training or forward program, or a saved inference model.")
  private Path model;

  @Option(
      names = "--job",
      paramLabel = "JOB",
      description =
          "The job whose tables it pulls from. Default: plan tables from the program alone.")
  private @Nullable Path job;

  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "FILE",
      description = "Where the test program goes: a .pb, .pdmodel, .pbtxt or .scull file.")
  private Path output;

  @Option(
      names = "--startup-output",
      paramLabel = "FILE",
      description = "Where its startup program goes.")
  private @Nullable Path startupOutput;

  @Option(
      names = "--tables-output",
      paramLabel = "FILE",
      description = "Where the description of the servers' tables goes.")
  private @Nullable Path tablesOutput;

  @Mixin private FetchOption fetch;

  @Mixin private JsonOption json;

  @Override
  public void run() {
    Source source = SavedModels.read(model);
    Diagnostics diagnostics = new Diagnostics();
    Inference inference =
        job == null
            ? Inference.alone(source, fetch.names(), diagnostics)
            : Inference.withTablesOf(job, source, fetch.names(), diagnostics);
    boolean wasSaved = !Signature.of(source.main()).fetches().isEmpty();
    ProgramFiles.write(wasSaved ? inference.withSignature() : inference.main(), output);
    if (startupOutput != null) {
      ProgramFiles.write(inference.startup(), startupOutput);
    }
    if (tablesOutput != null) {
      OutputFiles.write(tablesOutput, inference.tablesDescription());
    }
    tell(diagnostics.all());
    InferenceSummary summary = new InferenceSummary(inference, output);
    print(json.isSet() ? summary.json() : summary.text());
  }
}
