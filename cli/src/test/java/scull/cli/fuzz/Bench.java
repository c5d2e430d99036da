package scull.cli.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableList;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.testing.Fixtures;
import scull.job.json.Json;
import scull.job.serve.Export;
import scull.job.serve.Layout;
import scull.report.explain.Explainer;
import scull.report.explain.Explanation;
import scull.report.explain.ExplanationJson;
import scull.report.explain.ExplanationText;
import scull.report.html.Page;
import scull.serialization.files.OutputFiles;
import scull.serialization.program.ProgramFiles;
import scull.serialization.tensor.TensorHeader;

/**
 * Scratch copies of the released jobs, a checkpoint for them, and the commands that read those. The
 * commands are called past the command line, which would take longer than they do.
 */
public final class Bench {
  static final ImmutableList<String> JOBS = ImmutableList.of("tables", "heter", "classic");

  private final Path folder;

  public Bench(Path folder) throws IOException {
    this.folder = folder;
    for (String name : JOBS) {
      try (Stream<Path> files = Files.walk(released(name))) {
        for (Path file : files.toList()) {
          Files.copy(file, job(name).resolve(released(name).relativize(file).toString()));
        }
      }
    }
    saveCheckpoint(ProgramFiles.read(job("tables").resolve("input/main.pb")));
  }

  /** Only a diagnostic may end a command. Gives whether none did. */
  @CanIgnoreReturnValue
  static boolean attempt(Runnable command) {
    try {
      command.run();
      return true;
    } catch (ScullException refusal) {
      return false;
    }
  }

  static Path released(String name) {
    return Fixtures.project("testdata/released").resolve(name);
  }

  public Path job(String name) {
    return folder.resolve(name);
  }

  public Path checkpoint() {
    return folder.resolve("checkpoint");
  }

  /** A result of the forward pass of the jobs' model. */
  public static String fetch() {
    return "mean_0.tmp_0";
  }

  Path scratch(String name) {
    return folder.resolve(name);
  }

  void explain(Path job) {
    Explanation explanation = Explainer.explain(job, Optional.empty(), Optional.empty());
    assertThat(
            List.of(
                ExplanationText.render(explanation),
                ExplanationJson.render(explanation),
                Page.render(explanation)))
        .doesNotContain("");
  }

  void export(Path job, Export.Lookups lookups) throws IOException {
    Path out = scratch("export");
    Diagnostics diagnostics = new Diagnostics();
    Export.Request request =
        new Export.Request(job, checkpoint(), List.of(fetch()), lookups, Optional.empty());
    boolean written =
        attempt(
            () ->
                Export.plan(request, diagnostics)
                    .write(new Layout.Legacy(out), Export.Progress.NONE, diagnostics));
    if (Files.exists(out)) {
      assertThat(out.toFile().list())
          .as("all or nothing")
          .matches(names -> written || names.length == 0);
      MoreFiles.deleteRecursively(out, RecursiveDeleteOption.ALLOW_INSECURE);
    }
  }

  /** Every weight is zero, and each table has only its last row. */
  private void saveCheckpoint(Program model) throws IOException {
    Map<String, Object> weights = Json.object();
    Map<String, Object> tables = Json.object();
    Map<String, Object> sizes = Json.object();
    for (Var var : model.root().vars()) {
      if (!var.persistable()) {
        continue;
      }
      TensorType type = var.tensor().orElseThrow();
      ByteArrayOutputStream content = new ByteArrayOutputStream();
      String file = "dense/" + var.name();
      if (var.name().endsWith("_emb")) {
        int width = type.shape().get(1).intValue();
        long last = type.shape().get(0) - 1;
        content.write((last + " 0 0 0 1 0" + " 0.5".repeat(width) + "\n").getBytes(UTF_8));
        tables.put(
            var.name(),
            Json.object(
                "folder",
                var.name(),
                "shards",
                1,
                "width",
                width,
                "accessor",
                "sparse",
                "rule",
                "sgd"));
        file = var.name() + "/part-000-00000";
      } else if (var.is(Var.Flag.PARAMETER)) {
        TensorHeader.write(type, content);
        content.write(new byte[(int) type.bytes().orElseThrow()]);
        weights.put(var.name(), file);
      } else {
        continue;
      }
      OutputFiles.write(checkpoint().resolve(file), content.toByteArray());
      sizes.put(file, content.size());
    }
    Files.writeString(
        checkpoint().resolve("checkpoint.json"),
        Json.write(
            Json.object(
                "format",
                "scull-checkpoint",
                "format_version",
                1,
                "kind",
                "full",
                "weights",
                weights,
                "tables",
                tables,
                "programs",
                List.of(Json.object("state", Json.object())),
                "files",
                sizes)));
  }
}
