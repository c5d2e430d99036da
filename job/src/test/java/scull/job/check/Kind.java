package scull.job.check;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import java.util.List;
import java.util.Map;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Diagnostics;
import scull.job.Job;
import scull.job.Transpiler;
import scull.plan.model.Embedding;
import scull.plan.model.Source;
import scull.plan.yaml.JobYaml;
import scull.verify.step.Report;

/** A kind of job: its runtime and mode. */
enum Kind {
  ASYNC("mode: async"),
  HALF_ASYNC("mode: half-async"),
  SYNC("mode: sync"),
  GEO("mode: geo"),
  HETER("heter: {auto_place: false}"),
  CLASSIC_ASYNC("runtime: classic\nmode: async"),
  CLASSIC_HALF_ASYNC("runtime: classic\nmode: half-async"),
  CLASSIC_SYNC("runtime: classic\nmode: sync"),
  CLASSIC_GEO("runtime: classic\nmode: geo");

  private final String settings;

  Kind(String settings) {
    this.settings = settings;
  }

  boolean isClassic() {
    return settings.contains("classic");
  }

  Job transpile(Source source) {
    return transpile(source, "");
  }

  Job transpile(Source source, String more) {
    // Geo mode takes only bounded tables, and small blocks make the classic runtime slice.
    String tables =
        Embedding.findAll(Dataflow.of(source.main())).keySet().stream()
            .map(name -> "\"" + name + "\": {bounded: true}")
            .collect(joining(", ", "tables: {", "}"));
    String yaml =
        String.join(
            "\n",
            settings,
            more.startsWith("trainers:") ? "" : "trainers: 2",
            this == GEO ? tables : "",
            isClassic() ? "classic: {min_block_size: 8}" : "",
            more);
    return Transpiler.transpile(
        List.of(source), JobYaml.parse(yaml, "job.yaml").build(), new Diagnostics());
  }

  static Report check(Map<String, ByteString> files) {
    return Checker.job(files, Map.of());
  }

  static void assertEqual(Job job, String what) {
    Report report = check(job.files());
    assertThat(report.diagnostics()).as(what).isEmpty();
    assertThat(report.answer()).as(what).isEqualTo(Report.Answer.EQUAL);
    assertThat(report.compared()).as(what).isPositive();
  }
}
