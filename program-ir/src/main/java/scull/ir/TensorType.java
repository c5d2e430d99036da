package scull.ir;

import com.google.common.collect.ImmutableList;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalInt;
import java.util.OptionalLong;

/**
 * A tensor's element type, shape and nesting of sequences.
 *
 * @param shape extents, with {@link #UNKNOWN} for one that is known only at run time
 * @param declaredLodLevel empty where the saved program leaves the level out
 */
public record TensorType(
    DataType dataType, ImmutableList<Long> shape, OptionalInt declaredLodLevel) {
  public static final long UNKNOWN = -1;

  /** The bytes of so many of the widest elements still fit in 63 bits. */
  public static final long MOST_ELEMENTS = Long.MAX_VALUE / 16;

  public static TensorType of(DataType dataType, long... shape) {
    return of(dataType, Arrays.stream(shape).boxed().toList());
  }

  public static TensorType of(DataType dataType, List<Long> shape) {
    return new TensorType(dataType, ImmutableList.copyOf(shape), OptionalInt.of(0));
  }

  public TensorType withLodLevel(int level) {
    return new TensorType(dataType, shape, OptionalInt.of(level));
  }

  public int lodLevel() {
    return declaredLodLevel.orElse(0);
  }

  public int rank() {
    return shape.size();
  }

  /** The number of elements, or empty if an extent is unknown or the product overflows. */
  public OptionalLong elements() {
    long product = 1;
    for (long extent : shape) {
      if (extent < 0 || (extent > 0 && product > MOST_ELEMENTS / extent)) {
        return OptionalLong.empty();
      }
      product *= extent;
    }
    return OptionalLong.of(product);
  }

  public OptionalLong bytes() {
    OptionalLong elements = elements();
    return elements.isPresent()
        ? OptionalLong.of(elements.getAsLong() * dataType.bytes())
        : elements;
  }
}
