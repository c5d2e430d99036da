package scull.ir.diagnostic;

import static java.util.stream.Collectors.joining;

import com.google.common.collect.ImmutableList;
import java.util.List;
import scull.ir.Api;

/** The program or the job is at fault. The command line exits with 1. */
@Api
public class ScullException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final transient ImmutableList<Diagnostic> diagnostics;

  public ScullException(Diagnostic diagnostic) {
    this(List.of(diagnostic));
  }

  public ScullException(List<Diagnostic> diagnostics) {
    super(diagnostics.stream().map(Diagnostic::render).collect(joining("\n")));
    this.diagnostics = ImmutableList.copyOf(diagnostics);
  }

  public ImmutableList<Diagnostic> diagnostics() {
    return diagnostics;
  }
}
