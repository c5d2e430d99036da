package scull.pir.graph;

import com.google.common.collect.ImmutableList;

/**
 * A PIR program as its file states it, but without the ops that only pack and unpack lists.
 *
 * @param source names the file in messages
 * @param version that of the format: 1 in Paddle 3.0.0, and 4 in 3.3.1
 * @param marksGradients whether the file says where gradients stop
 */
public record Graph(
    String source, long version, boolean marksGradients, ImmutableList<Node> nodes) {
  /** Whether this is the start of a PIR file, whole or not. */
  public static boolean opens(byte[] content) {
    return GraphReader.opens(content);
  }

  /**
   * @throws scull.ir.diagnostic.UsageException if the file is damaged, or beyond a limit
   */
  public static Graph read(byte[] content, String source) {
    return GraphReader.read(content, source);
  }
}
