package scull.train.layer;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.Optional;
import scull.ir.build.Initializer;

/** {@code x * NAME.w + NAME.b}, along the last axis. */
public final class Linear implements Layer {
  private final Functions functions;
  private final String name;
  private final long width;
  private final Weights weights;
  private Optional<Initializer> initializer = Optional.empty();
  private boolean hasBias = true;

  Linear(Functions functions, String name, long width) {
    Graph.requirePositive(name, "width", width);
    this.functions = functions;
    this.name = name;
    this.width = width;
    this.weights = new Weights(name);
  }

  /** For the matrix, in place of Xavier's uniform distribution. The bias starts at 0. */
  @CanIgnoreReturnValue
  public Linear initializer(Initializer value) {
    weights.requireUnmade();
    initializer = Optional.of(value);
    return this;
  }

  @CanIgnoreReturnValue
  public Linear withoutBias() {
    weights.requireUnmade();
    hasBias = false;
    return this;
  }

  @Override
  public String apply(String input) {
    weights.fit(functions.graph.width(name, input), this::make);
    String product = functions.matmul(input, name + ".w");
    return hasBias ? functions.add(product, name + ".b") : product;
  }

  private void make(long inputs) {
    float bound = (float) Math.sqrt(6.0 / (double) (inputs + width));
    Initializer xavier = Initializer.uniform(-bound, bound, 0);
    functions.graph.weight(name + ".w", initializer.orElse(xavier), inputs, width);
    if (hasBias) {
      functions.graph.weight(name + ".b", Initializer.constant(0), width);
    }
  }
}
