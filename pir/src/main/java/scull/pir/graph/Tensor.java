package scull.pir.graph;

import java.util.Optional;
import org.jspecify.annotations.Nullable;
import scull.ir.DataType;
import scull.ir.TensorType;

/** One value of a PIR program. Two are equal only if they are the same. */
public final class Tensor {
  private final Node producer;
  private final @Nullable TensorType type;
  private boolean stopsGradient;
  private @Nullable String storedAs;
  private @Nullable Tensor successor;

  /**
   * @param type null for anything but a dense tensor
   */
  Tensor(Node producer, @Nullable TensorType type) {
    this.producer = producer;
    this.type = type;
  }

  public Node producer() {
    return producer;
  }

  /** Empty for anything but a dense tensor. */
  public Optional<TensorType> type() {
    return Optional.ofNullable(type);
  }

  public boolean isReal() {
    return type != null && isReal(type.dataType());
  }

  public static boolean isReal(DataType type) {
    return switch (type) {
      case FLOAT16, BFLOAT16, FLOAT32, FLOAT64 -> true;
      default -> false;
    };
  }

  public boolean stopsGradient() {
    return stopsGradient;
  }

  /** The name under which it lasts from step to step, if it does. */
  public Optional<String> storedAs() {
    return Optional.ofNullable(storedAs);
  }

  void stopGradient() {
    stopsGradient = true;
  }

  void storeAs(String name) {
    storedAs = name;
  }

  /** After an op has changed it in place, later readers see that op's result. */
  void replaceBy(Tensor result) {
    successor = result;
  }

  Tensor latest() {
    Tensor last = this;
    while (last.successor != null) {
      last = last.successor;
    }
    for (Tensor step = this; step.successor != null; ) {
      Tensor next = step.successor;
      step.successor = last;
      step = next;
    }
    return last;
  }
}
