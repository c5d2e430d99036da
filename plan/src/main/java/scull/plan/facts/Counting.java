package scull.plan.facts;

/**
 * What the servers' counts of shows and clicks decide for rows that hold their optimizer's state.
 *
 * <p>Where keys are admitted, one without a mark reads as zeros and is not trained. The step that
 * admits it sets its mark.
 *
 * @param asColumns whether lookups give the counts as their first two columns, as cvm expects
 * @param leastShows how often a key must be shown to be admitted; 0 for no such filter. Until then
 *     the servers hold only its counts.
 * @param chance that of being admitted, for each show; 0 unless chance admits keys
 */
public record Counting(boolean asColumns, int leastShows, double chance) {
  public static final Counting PLAIN = new Counting(false, 0, 0);

  /** Shows, and then clicks. */
  public static final int COLUMNS = 2;

  public boolean isPlain() {
    return equals(PLAIN);
  }

  public boolean admits() {
    return leastShows > 0 || chance > 0;
  }

  /** Whether the counts travel as the first columns of each pulled and pushed row. */
  public boolean travels() {
    return asColumns || leastShows > 0;
  }

  public int storedColumns() {
    return travels() ? COLUMNS : 0;
  }
}
