package scull.report.serve;

import com.google.common.base.Ticker;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.Locale;
import scull.ir.diagnostic.Wording;
import scull.job.serve.Export;

/** Says how far an export has come, every second. A quick one says nothing. */
public final class ExportProgress implements Export.Progress {
  private static final long INTERVAL = Duration.ofSeconds(1).toNanos();

  private final PrintWriter out;
  private final Ticker clock;
  private final long start;
  private long shown;

  public ExportProgress(PrintWriter out, Ticker clock) {
    this.out = out;
    this.clock = clock;
    this.start = clock.read();
    this.shown = start;
  }

  @Override
  public void at(String variable, long done, long total) {
    long now = clock.read();
    if (now - shown >= INTERVAL || (done == total && shown != start)) {
      shown = now;
      out.printf(
          Locale.ROOT,
          "exporting %s: %d%% of %s, at %s/s%n",
          variable,
          100 * done / Math.max(1, total),
          Wording.bytes(total),
          Wording.bytes((long) (1e9 * done / (now - start))));
      out.flush();
    }
  }
}
