package scull.report.job;

import com.google.common.collect.ImmutableList;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.Locale;
import java.util.function.Predicate;
import scull.ir.text.TextForm;
import scull.passes.Pass;
import scull.passes.Pipeline;
import scull.passes.Role;

/**
 * Shows what a pipeline does as it runs.
 *
 * @param printAfter the passes after which the main programs are printed
 */
public record PassLog(PrintWriter out, Predicate<String> printAfter, boolean timing)
    implements Pipeline.Observer {
  @Override
  public void after(Pass pass, ImmutableList<Role> roles, Duration time) {
    if (timing) {
      out.printf(Locale.ROOT, "%9.1f ms  %s%n", (double) time.toNanos() / 1e6, pass.name());
    }
    if (printAfter.test(pass.name())) {
      roles.forEach(
          role ->
              out.print(
                  "# "
                      + role.name()
                      + " after "
                      + pass.name()
                      + "\n"
                      + TextForm.print(role.main())));
    }
    out.flush();
  }
}
