package scull.plan.classic;

/**
 * The part of an update that one server runs.
 *
 * @param suffix such as {@code .block1}; empty if the update is whole, and then the rows mean
 *     nothing
 */
public record Slice(int server, String suffix, long firstRow, long rows) {
  public boolean isWhole() {
    return suffix.isEmpty();
  }
}
