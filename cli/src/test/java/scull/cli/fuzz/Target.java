package scull.cli.fuzz;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.fuzz.Bench.attempt;

import com.google.common.base.Ascii;
import com.google.common.collect.ImmutableList;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import scull.api.Scull;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.analysis.Admission;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.testing.Fixtures;
import scull.ir.text.TextForm;
import scull.job.Job;
import scull.job.Sources;
import scull.job.Transpiler;
import scull.job.json.Json;
import scull.job.mend.Mending;
import scull.job.serve.Export;
import scull.job.serve.Inference;
import scull.pir.Imported;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.RuntimeKind;
import scull.plan.yaml.JobYaml;
import scull.report.diff.Diff;
import scull.report.diff.DiffReport;
import scull.report.inspect.Inspection;
import scull.report.inspect.InspectionText;
import scull.report.job.JobSummary;
import scull.serialization.checkpoint.Row;
import scull.serialization.checkpoint.RowLayout;
import scull.serialization.checkpoint.SavedFile;
import scull.serialization.checkpoint.SavedValue;
import scull.serialization.program.ProgramFiles;
import scull.train.Clip;
import scull.train.Optimizer;

/** What is fuzzed. Each takes any bytes, and throws only if Scull has a bug. */
enum Target {
  /** A program file: the text form, protobuf text or binary. */
  TEXT {
    @Override
    void run(byte[] input, Bench bench) {
      attempt(() -> describe(ProgramFiles.fromBytes(input, "fuzzed.scull")));
    }
  },

  /** A job.yaml, and the job that it describes. */
  YAML {
    @Override
    void run(byte[] input, Bench bench) throws IOException {
      Path config = Files.write(bench.scratch("job.yaml"), input);
      attempt(
          () -> {
            JobSpec spec = JobYaml.read(config).build();
            // Thousands of roles are allowed, and would only slow the search.
            if (spec.servers() < 20 && spec.trainers() < 20) {
              Source model = Models.named("counted_rate");
              transpile(spec.optimizer().isPresent() ? Models.forward(model) : model, spec, bench);
            }
          });
    }
  },

  /** Edits of a job.json, through check, explain, diff, infer and export. */
  MANIFEST {
    @Override
    void run(byte[] input, Bench bench) throws IOException {
      Choices choices = new Choices(input);
      damageJob(choices.of(Bench.JOBS), "job.json", choices, bench);
    }
  },

  /** Edits of a job's other files, through the same commands. */
  JOB {
    @Override
    void run(byte[] input, Bench bench) throws IOException {
      Choices choices = new Choices(input);
      String name = choices.of(Bench.JOBS);
      List<String> files =
          Json.strings(Json.read(bench.job(name).resolve("job.json")).get("files"));
      damageJob(name, choices.of(files), choices, bench);
    }
  },

  /** Edits of a checkpoint.json, through export. */
  CHECKPOINT {
    @Override
    void run(byte[] input, Bench bench) throws IOException {
      Choices choices = new Choices(input);
      Export.Lookups lookups = choices.of(List.of(Export.Lookups.values()));
      Path file = bench.checkpoint().resolve("checkpoint.json");
      byte[] sound = Files.readAllBytes(file);
      try {
        damage(file, choices);
        bench.export(bench.job("tables"), lookups);
      } finally {
        Files.write(file, sound);
      }
    }
  },

  /** A tensor file. */
  TENSOR {
    @Override
    void run(byte[] input, Bench bench) throws IOException {
      SavedFile file = saved(input, bench);
      try {
        SavedValue.Tensor tensor = SavedValue.Tensor.of(file);
        ByteArrayOutputStream values = new ByteArrayOutputStream();
        tensor.copyTo(values, bytes -> {}, block -> {});
        assertThat((long) values.size()).isEqualTo(tensor.type().bytes().orElseThrow());
      } catch (ScullException refusal) {
        assertThat(refusal).hasMessageContaining("damaged-checkpoint");
      }
    }
  },

  /** A shard of a table, read as each layout. */
  SHARD {
    @Override
    void run(byte[] input, Bench bench) throws IOException {
      ImmutableList<SavedFile> files = ImmutableList.of(saved(input, bench));
      ByteBuffer text = ByteBuffer.allocate(Row.LONGEST_NUMBER);
      for (RowLayout.Rule rule : RowLayout.Rule.values()) {
        RowLayout layout = new RowLayout(4, rule == RowLayout.Rule.ADAGRAD, rule);
        try {
          new SavedValue.Sharded(layout, files)
              .readRows(
                  row -> IntStream.range(0, 4).forEach(column -> row.putText(column, text.clear())),
                  bytes -> {});
        } catch (ScullException refusal) {
          assertThat(refusal).hasMessageContaining("damaged-checkpoint");
        }
      }
    }
  },

  /** A PIR file, as it is or as edits of a sound one, through inspect, convert and transpile. */
  PIR {
    @Override
    void run(byte[] input, Bench bench) throws IOException {
      if (Imported.isPir(input)) {
        attempt(() -> describe(Imported.read(input, "fuzzed.json").program()));
        return;
      }
      Choices choices = new Choices(input);
      Path sound = Fixtures.project("testdata/pir");
      Path copy = Files.createDirectories(bench.scratch("pir/training")).getParent();
      for (String name : PIR_FILES) {
        Files.copy(sound.resolve(name), copy.resolve(name), StandardCopyOption.REPLACE_EXISTING);
      }
      Path file = copy.resolve(choices.of(PIR_FILES));
      JobSpec spec = JobSpec.builder().trainers(2).mode(choices.of(List.of(Mode.values()))).build();
      damage(file, choices);
      attempt(() -> describe(Scull.read(file)));
      attempt(
          () -> {
            if (file.endsWith("saved.json")) {
              Inference.alone(Sources.readLoosely(file), List.of(), new Diagnostics());
            } else {
              transpile(Sources.read(copy.resolve("training")), spec, bench);
            }
          });
    }
  },

  /** Edits of a model, through transpile in any mode, and then explain and infer. */
  MODEL {
    @Override
    void run(byte[] input, Bench bench) {
      Choices choices = new Choices(input);
      Source sound = Models.named(choices.of(Models.NAMES));
      JobSpec.Builder spec = JobSpec.builder().trainers(2);
      switch (choices.below(4)) {
        case 1 -> spec.splitByDevice(true);
        case 2 -> spec.runtime(RuntimeKind.CLASSIC).mode(choices.of(List.of(Mode.values())));
        default -> spec.mode(choices.of(List.of(Mode.values())));
      }
      Program main = sound.main();
      Program startup = sound.startup();
      for (int edit = 0; edit < MOST_EDITS && choices.hasMore(); edit++) {
        if (choices.below(8) == 1) {
          startup = new ProgramEdits(choices, startup).apply();
        } else {
          main = new ProgramEdits(choices, main).apply();
        }
      }
      Source source = Source.of(main, startup);
      List<String> loss =
          sound
              .main()
              .allOps()
              .filter(op -> op.role() == OpRole.LOSS)
              .flatMap(op -> op.outputNames().stream())
              .limit(1)
              .toList();
      attempt(() -> transpile(source, spec.build(), bench));
      JobSpec deriving = spec.optimizer(Optimizer.adam(0.1).clip(Clip.globalNorm(1))).build();
      attempt(() -> transpile(Models.forward(source), deriving, bench));
      attempt(() -> Inference.alone(source, loss, new Diagnostics()));
      assertThat(InspectionText.render(Inspection.of(main))).isNotEmpty();
    }
  };

  private static final int MOST_EDITS = 3;
  private static final ImmutableList<String> PIR_FILES =
      ImmutableList.of("training/main.json", "saved.json", "training/startup.json");

  abstract void run(byte[] input, Bench bench) throws IOException;

  /** That of its kept inputs, from which fuzzing starts. */
  Path folder() {
    return Fixtures.project("cli/src/test/resources/fuzz").resolve(Ascii.toLowerCase(name()));
  }

  private static void describe(Program program) {
    assertThat(TextForm.parse(TextForm.print(program), "printed")).isEqualTo(program);
    assertThat(ProgramFiles.toBytes(program)).isNotEmpty();
    assertThat(InspectionText.render(Inspection.of(program))).isNotEmpty();
    assertThat(DiffReport.text(Diff.of(program, Program.empty()))).isNotNull();
    Admission.check(program);
  }

  private static void transpile(Source source, JobSpec spec, Bench bench) {
    Job job = Transpiler.transpile(List.of(source), spec, new Diagnostics());
    job.write(bench.scratch("written"));
    assertThat(new JobSummary(job, bench.scratch("written")).text()).isNotEmpty();
    bench.explain(bench.scratch("written"));
  }

  private static void damageJob(String name, String file, Choices choices, Bench bench)
      throws IOException {
    Path job = bench.job(name);
    try {
      damage(job.resolve(file), choices);
      attempt(() -> Mending.check(job));
      attempt(() -> bench.explain(job));
      attempt(() -> DiffReport.text(Diff.of(Bench.released(name), job)));
      attempt(
          () ->
              Inference.forJob(job, Optional.empty(), List.of(Bench.fetch()), new Diagnostics())
                  .write(bench.scratch("inference")));
      bench.export(job, Export.Lookups.FEEDS);
    } finally {
      Files.copy(
          Bench.released(name).resolve(file),
          job.resolve(file),
          StandardCopyOption.REPLACE_EXISTING);
    }
  }

  private static void damage(Path file, Choices choices) throws IOException {
    String name = file.toString();
    for (int edit = 0; edit < MOST_EDITS && choices.hasMore(); edit++) {
      if (name.endsWith(".pb")) {
        attempt(
            () ->
                ProgramFiles.write(
                    new ProgramEdits(choices, ProgramFiles.read(file)).apply(), file));
      } else {
        TextEdits edits = new TextEdits(choices);
        String text = Files.readString(file);
        Files.writeString(file, name.endsWith(".json") ? edits.json(text) : edits.protobuf(text));
      }
    }
  }

  private static SavedFile saved(byte[] content, Bench bench) throws IOException {
    Files.write(bench.scratch("value"), content);
    return new SavedFile(bench.scratch(""), "value", content.length, Optional.empty());
  }
}
