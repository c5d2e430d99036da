package scull.cli;

import com.google.common.base.Ticker;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import scull.ir.diagnostic.Diagnostics;
import scull.job.serve.Export;
import scull.job.serve.Layout;
import scull.report.serve.ExportProgress;
import scull.report.serve.ExportSummary;

@Command(
    name = "export",
    description = "Turns a job and a checkpoint into an inference model that stock Paddle loads.",
    sortOptions = false)
final class ExportCommand extends Subcommand implements Runnable {
  /** The kinds of lookups, as the command line spells them. */
  enum LookupsName {
    auto(Export.Lookups.AUTO),
    local(Export.Lookups.LOCAL),
    feeds(Export.Lookups.FEEDS);

    private final Export.Lookups kind;

    LookupsName(Export.Lookups kind) {
      this.kind = kind;
    }
  }

  @Parameters(paramLabel = "JOB", description = "A folder that transpile wrote.")
  private Path job;

  @Option(
      names = "--checkpoint",
      required = true,
      paramLabel = "DIR",
      description = "A folder that run --save wrote.")
  private Path checkpoint;

  @Option(
      names = "--fetch",
      split = ",",
      paramLabel = "VAR",
      description = "What the model predicts. Default: its own fetches.")
  private List<String> fetches = new ArrayList<>();

  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "PREFIX",
      description = "Writes PREFIX.pdmodel and PREFIX.pdiparams.")
  private Path output;

  @Option(
      names = "--lookups",
      paramLabel = "KIND",
      description =
          "local: the model holds its tables. feeds: it takes embedding vectors, and each table is a key-to-vector file. auto (the default): local, unless hashed keys need feeds.")
  private LookupsName lookups = LookupsName.auto;

  @Option(
      names = "--changes-only",
      description =
          "Of a delta's tables, write only the changed and removed keys, for Predictor.update.")
  private boolean changesOnly;

  @Option(names = "--legacy", description = "Write PREFIX/__model__ and PREFIX/__params__ instead.")
  private boolean legacy;

  @Mixin private ProgramOption program;

  @Mixin private JsonOption json;

  @Override
  public void run() {
    if (changesOnly && lookups == LookupsName.local) {
      throw wrongUsage("--changes-only writes rows beside the model, so --lookups cannot be local");
    }
    Export.Lookups kind = changesOnly ? Export.Lookups.CHANGES : lookups.kind;
    Layout layout = legacy ? new Layout.Legacy(output) : new Layout.Prefixed(output);
    Diagnostics diagnostics = new Diagnostics();
    Export.Written written =
        Export.plan(new Export.Request(job, checkpoint, fetches, kind, program.name()), diagnostics)
            .write(layout, new ExportProgress(err(), Ticker.systemTicker()), diagnostics);
    tell(diagnostics.all());
    ExportSummary summary = new ExportSummary(written);
    print(json.isSet() ? summary.json() : summary.text());
  }
}
