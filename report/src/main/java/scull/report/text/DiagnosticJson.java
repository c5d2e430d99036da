package scull.report.text;

import com.google.common.collect.Lists;
import java.util.List;
import java.util.Map;
import scull.ir.diagnostic.Diagnostic;
import scull.job.json.Json;

/** Diagnostics as every command's JSON has them. */
public final class DiagnosticJson {
  private DiagnosticJson() {}

  public static List<Map<String, Object>> of(List<Diagnostic> diagnostics) {
    return Lists.transform(diagnostics, DiagnosticJson::fields);
  }

  private static Map<String, Object> fields(Diagnostic found) {
    return Json.object(
        "code", found.code(),
        "level", found.level(),
        "message", found.message(),
        "location", found.location(),
        "help", found.help());
  }
}
