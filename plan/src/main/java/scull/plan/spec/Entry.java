package scull.plan.spec;

/** How a table counts and admits keys. */
public sealed interface Entry {
  /** A new key gets a row with this probability, each time it is seen. */
  record Probability(double probability) implements Entry {}

  /** A row trains in full only once its key has been seen this often. */
  record CountFilter(int count) implements Entry {}

  /** Each sample's show and click counts come from these variables. */
  record ShowClick(String show, String click) implements Entry {}
}
