package scull.ir.analysis;

import com.google.common.collect.ImmutableList;
import java.util.List;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Level;
import scull.ir.limit.ProgramLimits;

/** What is asked once of a program that comes from outside, and not again after each pass. */
public final class Admission {
  private Admission() {}

  /**
   * Reports impossible block references and shapes, and undeclared variables.
   *
   * @throws scull.ir.diagnostic.UsageException if the program is beyond a limit
   */
  public static List<Diagnostic> check(Program program) {
    ProgramLimits.require(program, "the program");
    return concat(WellFormedness.checkStructure(program), Shapes.check(program));
  }

  /** Only the impossible block references and shapes, each placed in {@code file}. */
  public static List<Diagnostic> damage(Program program, String file) {
    return concat(WellFormedness.checkBlocks(program), Shapes.check(program)).stream()
        .map(fault -> fault.at(fault.location().isEmpty() ? file : file + ", " + fault.location()))
        .toList();
  }

  /** For commands that only show or copy a program, and so help to repair a damaged one. */
  public static void warnOfDamage(Program program, String file, Diagnostics diagnostics) {
    damage(program, file).forEach(fault -> diagnostics.report(fault.withLevel(Level.WARNING)));
  }

  private static List<Diagnostic> concat(List<Diagnostic> first, List<Diagnostic> second) {
    return ImmutableList.<Diagnostic>builder().addAll(first).addAll(second).build();
  }
}
