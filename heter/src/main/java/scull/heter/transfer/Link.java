package scull.heter.transfer;

import com.google.common.collect.ImmutableList;
import java.util.List;
import scull.ir.analysis.Dataflow;

/** One message between neighbouring stages. Its values are in the order of their making. */
public record Link(int from, int to, ImmutableList<Crossing> values) {
  /**
   * A value on a link, and why it is there. Ops are named by their position in the placed program.
   *
   * @param madeIn the stage that computes it, or reads it from the data
   * @param neededIn the nearest stage past the link that reads it
   * @param reader the first op there that does
   */
  public record Crossing(Dataflow.Definition value, int madeIn, int neededIn, int reader) {}

  public List<String> names() {
    return values.stream().map(crossing -> crossing.value().name()).toList();
  }
}
