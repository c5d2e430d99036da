package scull.ir.diagnostic;

import com.google.common.collect.ImmutableList;
import java.util.LinkedHashSet;
import java.util.Set;
import scull.ir.Api;

/** Collects the findings of one run, in order and without repeats. */
@Api
public final class Diagnostics {
  private final Set<Diagnostic> found = new LinkedHashSet<>();

  public void report(Diagnostic diagnostic) {
    found.add(diagnostic);
  }

  public ImmutableList<Diagnostic> all() {
    return ImmutableList.copyOf(found);
  }

  /** Ends the run, with everything found so far, if any of it is an error. */
  public void throwIfErrors() {
    if (found.stream().anyMatch(diagnostic -> diagnostic.level() == Level.ERROR)) {
      throw new ScullException(all());
    }
  }
}
