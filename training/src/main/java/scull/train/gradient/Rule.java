package scull.train.gradient;

import com.google.common.collect.ImmutableList;
import java.util.function.Consumer;

/**
 * How one op type is differentiated.
 *
 * @param inputs the slots that get a gradient
 * @param outputs the slots whose gradients it takes
 */
record Rule(ImmutableList<String> inputs, ImmutableList<String> outputs, Consumer<Site> writer) {
  /** For an op that only looks at its inputs' shapes, or whose purpose is to stop a gradient. */
  static final Rule CONSTANT = new Rule(ImmutableList.of(), ImmutableList.of(), site -> {});

  static Rule of(String input, String output, Consumer<Site> writer) {
    return new Rule(ImmutableList.of(input), ImmutableList.of(output), writer);
  }

  Rule writtenBy(Consumer<Site> other) {
    return new Rule(inputs, outputs, other);
  }
}
