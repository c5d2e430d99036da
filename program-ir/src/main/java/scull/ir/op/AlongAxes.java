package scull.ir.op;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import com.google.common.collect.Range;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.Value;

/**
 * A view of an op that relates, orders or picks the elements along some axes of one input. {@link
 * Reduction} has the {@code reduce_*} ops.
 */
public record AlongAxes(Op op, String input) {
  private static final String AXIS = "axis";
  private static final String DIM = "dim";
  private static final String AXES = "axes";

  /** By op type, the attribute that names the axes. */
  private static final ImmutableMap<String, String> ATTRIBUTES =
      ImmutableMap.<String, String>builder()
          .putAll(
              named(
                  AXIS,
                  """
          arg_max arg_min argsort cummax cummin cumsum flip gather gumbel_softmax kthvalue log_softmax
          logcumsumexp logsumexp mode nanmedian norm p_norm reverse roll softmax
          softmax_with_cross_entropy split top_k top_k_v2 unbind unique unique_consecutive unstack"""))
          .putAll(named(DIM, "cumprod frobenius_norm index_select"))
          .putAll(named(AXES, "slice strided_slice"))
          .put("take_along_axis", "Axis")
          .buildOrThrow();

  /** A slice that ends here or later is meant to take all there is. */
  private static final long ENDLESS = 1_000_000;

  public static Optional<AlongAxes> of(Op op) {
    return ATTRIBUTES.containsKey(op.type())
        ? Stream.of(Slots.X, "Input", "Logits")
            .flatMap(slot -> op.firstInput(slot).stream())
            .findFirst()
            .map(input -> new AlongAxes(op, input))
        : Optional.empty();
  }

  public boolean includes(int axis, int rank) {
    List<Long> axes = axes();
    return axes.isEmpty()
        || Stream.of("flatten", "asvector", "reduce_all").anyMatch(op::flag)
        || IntStream.range(0, axes.size())
            .anyMatch(i -> Math.floorMod(axes.get(i), rank) == axis && !takesAll(i));
  }

  /** The positions that a gather picks. */
  public Optional<String> index() {
    return op.firstInput("Index");
  }

  /** Whether it only cuts its input into runs. */
  public boolean cuts() {
    return isSlice() || op.type().equals("split");
  }

  /** The part of a vector of so many elements that a slice with constant bounds takes. */
  public Optional<Range<Long>> rangeOfVector(int size) {
    if (!op.type().equals("slice") || !hasConstantBounds() || axes().size() != 1) {
      return Optional.empty();
    }
    long start = position(op.integers("starts").get(0), size);
    return Optional.of(
        Range.closedOpen(start, Math.max(start, position(op.integers("ends").get(0), size))));
  }

  private static long position(long stated, int size) {
    return stated < 0 ? stated + size : Math.min(stated, size);
  }

  /** Where no attribute says, a gather picks rows, and other ops work along the last axis. */
  private List<Long> axes() {
    Value stated =
        op.attribute(requireNonNull(ATTRIBUTES.get(op.type())))
            .orElse(Value.of(index().isPresent() ? 0 : -1));
    return stated.asLong().isPresent() ? List.of(stated.asLong().getAsLong()) : stated.asLongs();
  }

  private boolean isSlice() {
    return AXES.equals(ATTRIBUTES.get(op.type()));
  }

  private boolean hasConstantBounds() {
    int count = axes().size();
    return op.inputNames().size() == 1
        && op.integers("starts").size() == count
        && op.integers("ends").size() == count;
  }

  private boolean takesAll(int position) {
    List<Long> strides = op.integers("strides");
    return isSlice()
        && hasConstantBounds()
        && op.integers("starts").get(position) == 0
        && op.integers("ends").get(position) >= ENDLESS
        && (position >= strides.size() || strides.get(position) == 1);
  }

  private static Map<String, String> named(String attribute, String types) {
    return Maps.toMap(Splitter.on(' ').split(types.replace('\n', ' ')), type -> attribute);
  }
}
