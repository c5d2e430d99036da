package scull.pir.graph;

import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import scull.ir.DataType;
import scull.ir.TensorType;

/**
 * PIR passes axes, shapes and factors as tensors. This finds the numbers in those that are fixed.
 */
public final class Constants {
  private static final int MOST_COPIES = 16;

  private Constants() {}

  /** Whether the node only states numbers. */
  public static boolean isLiteral(Node node) {
    return switch (node.plainType()) {
      case "full", "full_int_array", "assign_value" -> true;
      default -> false;
    };
  }

  /** Every element, each a Long or a Double. Empty if they are computed, or many copies of one. */
  public static Optional<List<Number>> of(Tensor tensor) {
    Node node = tensor.producer();
    OptionalLong count = tensor.type().map(TensorType::elements).orElse(OptionalLong.empty());
    if (!isLiteral(node) || tensor.storedAs().isPresent() || count.isEmpty()) {
      return Optional.empty();
    }
    Object stated =
        node.attributes().get(node.attributes().containsKey("values") ? "values" : "value");
    if (stated instanceof List<?> items) {
      List<Number> numbers = items.stream().flatMap(item -> number(item, tensor).stream()).toList();
      return Optional.of(numbers)
          .filter(unused -> numbers.size() == items.size() && items.size() == count.getAsLong());
    }
    return stated == null || count.getAsLong() > MOST_COPIES
        ? Optional.empty()
        : number(stated, tensor).map(one -> Collections.nCopies((int) count.getAsLong(), one));
  }

  /** The one number of an operand. */
  public static Optional<Number> single(List<Tensor> operand) {
    return operand.size() == 1
            && operand.get(0).type().filter(type -> type.elements().orElse(0) == 1).isPresent()
        ? of(operand.get(0)).map(all -> all.get(0))
        : Optional.empty();
  }

  public static boolean is(List<Tensor> operand, double value) {
    return single(operand).filter(number -> number.doubleValue() == value).isPresent();
  }

  private static Optional<Number> number(Object stated, Tensor tensor) {
    if (!((stated instanceof Boolean flag ? flag ? 1L : 0L : stated) instanceof Number number)) {
      return Optional.empty();
    }
    if (tensor.type().orElseThrow().dataType() == DataType.BOOL) {
      return Optional.of(number.doubleValue() == 0 ? 0L : 1L);
    }
    if (tensor.isReal()) {
      return Optional.of(number.doubleValue());
    }
    return Optional.of(number.longValue());
  }
}
