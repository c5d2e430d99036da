package scull.ir.op;

import com.google.common.primitives.Doubles;
import java.util.List;
import java.util.OptionalDouble;
import scull.ir.Op;
import scull.ir.Value;

/** A view of an op that fills a tensor with a constant or with random numbers. */
public record Fill(Op op) {
  /** Whether it is a {@code fill_constant} that reads no variable. */
  public boolean isPlainConstant() {
    return isConstant() && op.inputNames().isEmpty();
  }

  /** The value of every element, if the op states one. The text keeps what a float would round. */
  public OptionalDouble constant() {
    if (!isConstant() || op.firstInput("ValueTensor").isPresent()) {
      return OptionalDouble.empty();
    }
    Double exact = Doubles.tryParse(op.text("str_value"));
    return OptionalDouble.of(exact != null ? exact : op.number("value", 0));
  }

  /** Also true of the ops that take their shape from another tensor. */
  public boolean givesOnes() {
    return op.type().startsWith("fill_") && op.number("value", 0) == 1;
  }

  /** The half-width of the uniform distribution with this op's spread; 0 if it draws nothing. */
  public double uniformRange() {
    return switch (op.type()) {
      case "uniform_random" -> (op.number("max", 1) - op.number("min", -1)) / 2;
      case "gaussian_random", "truncated_gaussian_random" -> op.number("std", 1) * Math.sqrt(3);
      default -> 0;
    };
  }

  public Op into(String target, List<Long> shape) {
    return op.with("shape", Value.longs(shape)).withOutput(Slots.OUT, target);
  }

  private boolean isConstant() {
    return op.type().equals("fill_constant");
  }
}
