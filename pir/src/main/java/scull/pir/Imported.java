package scull.pir;

import com.google.common.collect.ImmutableList;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostic;
import scull.pir.graph.Graph;

/**
 * A PIR program of Paddle 3, in the ops of Paddle 2.6. A training program has the backward ops that
 * Scull derives, in place of its own.
 *
 * @param feeds every input, in the order of the file
 * @param results what a forward program gives; empty for a training or a startup program
 * @param hasScheduler whether Python sets a learning rate, in a way that the file does not show
 */
public record Imported(
    Program program,
    ImmutableList<String> feeds,
    ImmutableList<String> results,
    boolean hasScheduler,
    ImmutableList<Diagnostic> warnings) {
  /** Whether a file's content starts as a PIR program does. */
  public static boolean isPir(byte[] content) {
    return Graph.opens(content);
  }

  /**
   * @param source names the file in messages
   * @throws scull.ir.diagnostic.UsageException if it is damaged, or beyond a limit
   * @throws scull.ir.diagnostic.ScullException with everything in it that cannot be imported
   */
  public static Imported read(byte[] content, String source) {
    return new Importer(Graph.read(content, source)).run();
  }
}
