package scull.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Path;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import scull.report.explain.Explainer;
import scull.report.explain.Explanation;
import scull.report.explain.ExplanationJson;
import scull.report.explain.ExplanationText;
import scull.report.html.Page;
import scull.serialization.files.OutputFiles;

@Command(
    name = "explain",
    description =
        "Says where a job's parameters and ops are and why, and estimates its traffic and memory.")
final class ExplainCommand extends Subcommand implements Runnable {
  @Parameters(paramLabel = "JOB", description = "A job folder.")
  private Path job;

  @Mixin private JsonOption json;

  @Option(
      names = "--html",
      paramLabel = "FILE",
      description = "Also write one page that works offline.")
  private Optional<Path> html = Optional.empty();

  @Option(
      names = "--batch-size",
      paramLabel = "N",
      description = "Samples in each trainer's step. Default: 32, or that of heter.costs.")
  private Optional<Integer> batchSize = Optional.empty();

  @Option(
      names = "--sequence-length",
      paramLabel = "N",
      description = "Items in each sequence. Default: 2, or that of heter.costs.")
  private Optional<Integer> sequenceLength = Optional.empty();

  @Override
  public void run() {
    requirePositive("--batch-size", batchSize);
    requirePositive("--sequence-length", sequenceLength);
    Explanation explanation = Explainer.explain(job, batchSize, sequenceLength);
    html.ifPresent(file -> OutputFiles.write(file, Page.render(explanation).getBytes(UTF_8)));
    print(json.isSet() ? ExplanationJson.render(explanation) : ExplanationText.render(explanation));
    tell(explanation.warnings());
  }

  private void requirePositive(String option, Optional<Integer> value) {
    if (value.orElse(1) < 1) {
      throw wrongUsage(option + " must be at least 1");
    }
  }
}
