package scull.ir.diagnostic;

import scull.ir.Api;
import scull.ir.Op;

/**
 * A finding, in the user's terms: what, where, and what to do.
 *
 * @param location such as {@code job.yaml:3}; may be empty
 * @param help may be empty
 */
@Api
public record Diagnostic(String code, Level level, String message, String location, String help) {
  public Diagnostic at(String newLocation) {
    return new Diagnostic(code, level, message, newLocation, help);
  }

  /** Places this at an op, and at the line of the user's code that built it. */
  public Diagnostic at(int index, Op op) {
    return at(SourceLine.describe(index, op));
  }

  public Diagnostic withLevel(Level newLevel) {
    return new Diagnostic(code, newLevel, message, location, help);
  }

  /** The lines that the command line prints, without a final line break. */
  public String render() {
    return level.label()
        + "["
        + code
        + "]: "
        + message
        + (location.isEmpty() ? "" : "\n  at " + location)
        + (help.isEmpty() ? "" : "\n  help: " + help);
  }
}
