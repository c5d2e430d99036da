package scull.cli.fuzz;

import com.google.common.base.Ascii;
import java.io.IOException;
import java.nio.file.Path;

/** What Jazzer calls. scripts/fuzz starts it. */
public final class Fuzzer {
  private static Target target;
  private static Bench bench;

  private Fuzzer() {}

  /** Takes the name of a target, and an empty folder. */
  public static void fuzzerInitialize(String[] arguments) throws IOException {
    target = Target.valueOf(Ascii.toUpperCase(arguments[0]));
    bench = new Bench(Path.of(arguments[1]));
  }

  public static void fuzzerTestOneInput(byte[] input) throws IOException {
    target.run(input, bench);
  }
}
