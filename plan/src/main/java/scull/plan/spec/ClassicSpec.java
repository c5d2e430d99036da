package scull.plan.spec;

/**
 * How the classic runtime spreads parameters over its servers.
 *
 * @param minBlockSize the fewest elements that a slice may have
 */
public record ClassicSpec(Dispatch dispatch, int minBlockSize) {
  public static final ClassicSpec DEFAULTS = new ClassicSpec(Dispatch.BYTES, 8192);

  /** How each slice finds its server. */
  public enum Dispatch {
    /** The largest first, each to the server that holds the fewest bytes. */
    BYTES,
    ROUND_ROBIN,
    /** By a hash of its name, so that it stays put when the model changes around it. */
    HASH
  }
}
