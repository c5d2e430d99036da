package scull.report.job;

import static scull.job.json.Json.object;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Wording;
import scull.job.Job;
import scull.job.json.Json;
import scull.job.manifest.VerdictEntry;
import scull.plan.Verdict;
import scull.plan.spec.JobSpec;
import scull.report.text.Columns;
import scull.report.text.DiagnosticJson;

/** What {@code transpile} says of the job that it made: its shape, and each parameter's verdict. */
public record JobSummary(Job job, Path folder) {
  private record Row(Verdict.Fidelity fidelity, String home, List<String> differences) {}

  private static final int MOST_ROWS_PER_VERDICT = 8;

  public String text() {
    JobSpec spec = job.plan().spec();
    StringBuilder text =
        new StringBuilder(
            String.format(
                "%s: %s, %s, %s; each step has %s\n\n",
                folder,
                spec.mode().label(),
                Wording.count(spec.servers(), "server"),
                Wording.count(spec.trainers(), "trainer"),
                job.traffic().description()));
    List<List<String>> lines =
        new ArrayList<>(List.of(List.of("verdict", "held in", "parameters")));
    for (Verdict.Fidelity fidelity : Verdict.Fidelity.values()) {
      addRows(fidelity, lines);
    }
    if (!job.plan().perTrainer().isEmpty()) {
      lines.add(List.of("per trainer", "no table", Wording.list(job.plan().perTrainer())));
    }
    return text.append(Columns.of("", lines)).toString();
  }

  public String json(List<Diagnostic> diagnostics) {
    JobSpec spec = job.plan().spec();
    return Json.write(
        object(
            "job",
            folder.toString(),
            "runtime",
            spec.runtime().label(),
            "mode",
            spec.mode().label(),
            "servers",
            spec.servers(),
            "trainers",
            spec.trainers(),
            "pulls",
            job.traffic().pulls(),
            "pushes",
            job.traffic().pushes(),
            "sends",
            job.traffic().sends(),
            "verdicts",
            job.plan().verdicts().stream().map(VerdictEntry::of).map(VerdictEntry::json).toList(),
            "per_trainer",
            job.plan().perTrainer(),
            "diagnostics",
            DiagnosticJson.of(diagnostics)));
  }

  /** Parameters that differ in the same way share a row; so do homes, when there are many. */
  private void addRows(Verdict.Fidelity fidelity, List<List<String>> lines) {
    List<Verdict> verdicts =
        job.plan().verdicts().stream().filter(verdict -> verdict.fidelity() == fidelity).toList();
    boolean many = verdicts.stream().map(Verdict::home).distinct().count() > MOST_ROWS_PER_VERDICT;
    ListMultimap<Row, String> rows = MultimapBuilder.linkedHashKeys().arrayListValues().build();
    verdicts.forEach(
        verdict ->
            rows.put(
                new Row(
                    fidelity,
                    many ? verdict.home().pluralLabel() : verdict.home().label(),
                    verdict.differences().stream().map(Verdict.Difference::how).toList()),
                verdict.parameter()));
    rows.asMap()
        .forEach(
            (row, parameters) -> {
              lines.add(List.of(row.fidelity().label(), row.home(), Wording.list(parameters)));
              row.differences().forEach(how -> lines.add(List.of("", "", "- " + how)));
            });
  }
}
