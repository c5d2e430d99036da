package scull.ir.diagnostic;

import java.util.List;
import scull.ir.Api;

/** A request is malformed, or a file cannot be read or written. The command line exits with 2. */
@Api
public final class UsageException extends ScullException {
  private static final long serialVersionUID = 1L;

  public UsageException(Diagnostic diagnostic) {
    super(diagnostic);
  }

  public UsageException(List<Diagnostic> diagnostics) {
    super(diagnostics);
  }
}
