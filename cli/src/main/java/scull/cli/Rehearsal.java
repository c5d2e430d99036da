package scull.cli;

import java.io.PrintWriter;
import java.io.Writer;
import java.util.List;

/**
 * Runs the usual commands once, so that the start script can list their classes for Java's class
 * archive. Its arguments are a small model and a scratch folder.
 */
final class Rehearsal {
  private Rehearsal() {}

  public static void main(String[] args) {
    String model = args[0];
    String job = args[1] + "/job";
    // The usual job comes first, since classes are loaded ahead in this order.
    for (String kind :
        List.of("--mode=async", "--auto-place", "--runtime=classic", "--mode=sync")) {
      rehearse("transpile", model, "-o", job, kind);
    }
    rehearse("explain", job);
    rehearse("check", job);
    Main.main(new String[] {"transpile", model, "-o", job});
  }

  private static void rehearse(String... command) {
    PrintWriter nowhere = new PrintWriter(Writer.nullWriter());
    Main.run(command, nowhere, nowhere);
  }
}
