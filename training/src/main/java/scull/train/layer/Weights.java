package scull.train.layer;

import java.util.OptionalLong;
import java.util.function.LongConsumer;

/** Makes a layer's weights once, for the width of its first input, and holds later ones to it. */
final class Weights {
  private final String layer;
  private OptionalLong width = OptionalLong.empty();

  Weights(String layer) {
    this.layer = layer;
  }

  void fit(long wanted, LongConsumer make) {
    if (width.isEmpty()) {
      make.accept(wanted);
      width = OptionalLong.of(wanted);
    }
    Graph.require(
        width.getAsLong() == wanted,
        layer,
        "has weights for inputs of width " + width.getAsLong() + ", and got one of " + wanted,
        "make another layer for that input");
  }

  void requireUnmade() {
    Graph.require(
        width.isEmpty(), layer, "is already in use", "set its options before you apply it");
  }
}
