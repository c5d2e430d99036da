package scull.report.check;

import scull.ir.diagnostic.Wording;
import scull.job.json.Json;
import scull.report.text.DiagnosticJson;
import scull.verify.step.Report;

/** The result of a check, for people and for programs. */
public record CheckSummary(Report report, boolean isJob) {
  public String text() {
    String answer =
        switch (report.answer()) {
          case EQUAL -> "equal, in " + Wording.count(report.compared(), "value");
          case DIFFERENT -> "different";
          case UNKNOWN -> report.faults() > 0 ? "unknown, until the faults are mended" : "unknown";
          case NOT_COMPARED -> "not compared; name it with --against";
        };
    return (isJob ? "across roles: " : "by itself: ")
        + (report.faults() == 0 ? "no faults" : Wording.count(report.faults(), "fault"))
        + "\nagainst the input: "
        + answer
        + "\n";
  }

  public String json() {
    return Json.write(
        Json.object(
            "ok", report.passes(),
            "faults", report.faults(),
            "answer", report.answer(),
            "compared", report.compared(),
            "diagnostics", DiagnosticJson.of(report.diagnostics())));
  }
}
