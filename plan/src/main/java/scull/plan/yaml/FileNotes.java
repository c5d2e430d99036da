package scull.plan.yaml;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.plan.spec.JobSpec;

/** What reading one file turns up besides values: its errors, and the line of each key. */
final class FileNotes {
  private final String source;
  private final ListMultimap<Integer, Diagnostic> errorsByLine =
      MultimapBuilder.treeKeys().arrayListValues().build();
  private final Map<List<String>, Integer> lines = new LinkedHashMap<>();

  FileNotes(String source) {
    this.source = source;
  }

  void report(int line, Diagnostic error) {
    errorsByLine.put(line, error.at(location(line)));
  }

  void locate(List<String> path, int line) {
    lines.putIfAbsent(path, line);
  }

  /** Throws every error, in the order of the file, or hands the locations to the job. */
  void finish(JobSpec.Builder job) {
    Diagnostics diagnostics = new Diagnostics();
    errorsByLine.values().forEach(diagnostics::report);
    diagnostics.throwIfErrors();
    lines.forEach((path, line) -> job.location(path, location(line)));
  }

  private String location(int line) {
    return source + ":" + line;
  }
}
