package scull.passes.classic.lower;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;
import static scull.passes.classic.lower.Site.require;
import static scull.passes.classic.lower.Site.retyped;
import static scull.passes.classic.lower.Site.without;

import com.google.common.base.Ascii;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.op.BasicOps;
import scull.ir.op.Lookup;
import scull.ir.op.OpTraits;
import scull.ir.op.Reduction;
import scull.ir.op.Slots;

/**
 * Respells the model's ops, and their gradient ops, for Paddle 1.8.5. There a 0-D tensor has the
 * shape {@code [1]}.
 */
final class TensorRules {
  private static final String SHAPE = "shape";
  private static final String AXIS = "axis";

  private TensorRules() {}

  static List<Op> lower(Op op, Site site) {
    Optional<Reduction> reduction = Reduction.of(op);
    if (reduction.isPresent()) {
      return ReductionRules.lower(reduction.get(), site);
    }
    Lookup lookup = Lookup.forward(op).or(() -> Lookup.gradient(op)).orElse(null);
    if (lookup == null || site.tensor(lookup.ids()).dataType() != DataType.INT32) {
      return List.of(respell(op, site));
    }
    // The old lookups take only 64-bit ids.
    String wide = site.temporary(TensorType.of(DataType.INT64, site.tensor(lookup.ids()).shape()));
    Op cast = BasicOps.cast(lookup.ids(), DataType.INT32, DataType.INT64, wide).withRole(op.role());
    return List.of(cast, lookup.withIds(wide));
  }

  private static Op respell(Op op, Site site) {
    String type = OpTraits.forwardType(op).orElse(op.type());
    boolean isForward = type.equals(op.type());
    return switch (type) {
      case "matmul_v2" -> matmul(op, site);

      case "fill_constant" -> fill(withExtent(op));
      case "gaussian_random", "truncated_gaussian_random", "uniform_random", "reshape2" ->
          withExtent(op);
      case "assign_value" -> values(withExtent(op));
      case "flatten_contiguous_range" -> isForward ? flatten(op, site) : retyped(op, "reshape2");
      case "squeeze2" ->
          isForward && site.output(op, OUT).rank() == 0
              ? reshape(without(op, "axes"), List.of(1L))
              : op;
      case "unsqueeze2" ->
          isForward && site.input(op, X).rank() == 0
              ? reshape(without(op, "axes"), site.output(op, OUT).shape())
              : op;
      // The gradient of a split is a concat that carries the split's attributes along.
      case "concat" -> without(op, "num", "sections");
      case "stack" -> stack(op, site);
      case "tile" -> expand(without(op, "repeat_times"), site, op.integers("repeat_times"));
      case "expand_v2" -> expand(without(op, SHAPE), site, repeats(op, site));
      case "top_k_v2" -> topK(op, site);
      case "silu" -> retyped(op, "swish").with("beta", Value.of(1f));
      // Newer versions have no such choice, and add up the gradients of a repeated index.
      case "gather" ->
          op.attribute("overwrite").isPresent() ? op : op.with("overwrite", Value.of(false));
      case "leaky_relu" -> {
        require(op.number("alpha", 0) >= 0, "its gradient needs a slope of 0 or more");
        yield op;
      }
      case "grad_add" -> retyped(op, "elementwise_add");
      case "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor" -> {
        require(
            site.input(op, X).dataType() == DataType.BOOL, "it has only logical ops, for booleans");
        yield retyped(op, type.replace("bitwise", "logical"));
      }
      default -> op;
    };
  }

  private static Op matmul(Op op, Site site) {
    List<Long> x = site.input(op, X).shape();
    List<Long> y = site.input(op, Y).shape();
    if (x.size() > 2 && y.size() > 2) {
      boolean sameBatch =
          x.size() == y.size()
              && IntStream.range(0, x.size() - 2).allMatch(i -> (x.get(i) == 1) == (y.get(i) == 1));
      require(sameBatch, "its matmul cannot broadcast " + x + " against " + y);
    }
    return without(retyped(op, "matmul"), "trans_x", "trans_y")
        .with("transpose_X", Value.of(x.size() > 1 && op.flag("trans_x")))
        .with("transpose_Y", Value.of(y.size() > 1 && op.flag("trans_y")));
  }

  private static Op withExtent(Op op) {
    boolean fromTensor =
        op.inputs().stream()
            .anyMatch(slot -> slot.name().startsWith("Shape") && !slot.arguments().isEmpty());
    return op.integers(SHAPE).isEmpty() && !fromTensor
        ? op.with(SHAPE, Value.ints(List.of(1)))
        : op;
  }

  /** Paddle 1.8.5 reads "inf" and "nan" as 0, and a missing text as the float beside it. */
  private static Op fill(Op op) {
    String text = Ascii.toLowerCase(op.text("str_value"));
    if (!text.contains("inf") && !text.contains("nan")) {
      return op;
    }
    float infinity = text.startsWith("-") ? Float.NEGATIVE_INFINITY : Float.POSITIVE_INFINITY;
    return op.with("str_value", Value.of(""))
        .with("value", Value.of(text.contains("nan") ? Float.NaN : infinity));
  }

  private static Op values(Op op) {
    long type = op.integer("dtype", 0);
    require(type != DataType.FLOAT64.code(), "it cannot assign float64 values");
    String slot =
        type == DataType.FLOAT32.code()
            ? "fp32_values"
            : type == DataType.INT64.code()
                ? "int64_values"
                : type == DataType.INT32.code() ? "int32_values" : "bool_values";
    Op plain = without(op, "fp64_values", "values");
    return op.attribute("values")
        .filter(values -> values instanceof Value.Scalars all && !all.values().isEmpty())
        .map(values -> plain.with(slot, values))
        .orElse(plain);
  }

  private static Op flatten(Op op, Site site) {
    int rank = site.input(op, X).rank();
    int start = rank == 0 ? 0 : Math.floorMod(op.integer("start_axis", 1), rank);
    List<Long> shape = new ArrayList<>(site.output(op, OUT).shape());
    // In a reshape, 0 copies the input's extent.
    Collections.fill(shape.subList(0, start), 0L);
    require(
        Collections.frequency(shape, TensorType.UNKNOWN) < 2, "a reshape cannot infer two extents");
    return reshape(without(op, "start_axis", "stop_axis"), shape);
  }

  private static Op reshape(Op op, List<Long> shape) {
    return retyped(op, "reshape2").with(SHAPE, Value.longs(shape));
  }

  /** Stacking 0-D tensors gives a vector, which is what joining one-element vectors gives. */
  private static Op stack(Op op, Site site) {
    if (op.type().equals("stack")) {
      return site.input(op, X).rank() > 0
          ? op
          : Op.of("concat")
              .withInput(X, op.input(X))
              .withOutput(OUT, op.output(Y))
              .with(AXIS, Value.of(0))
              .withRole(op.role());
    }
    TensorType whole = site.input(op, Slots.gradientOf(Y));
    if (whole.rank() != 1) {
      return op;
    }
    List<String> parts =
        op.output(Slots.gradientOf(X)).stream()
            .map(
                name ->
                    name.equals(Var.EMPTY)
                        ? site.temporary(TensorType.of(whole.dataType(), 1))
                        : name)
            .toList();
    return Op.of("split")
        .withInput(X, op.input(Slots.gradientOf(Y)))
        .withOutput(OUT, parts)
        .with("num", Value.of(parts.size()))
        .withRole(op.role());
  }

  private static List<Long> repeats(Op op, Site site) {
    List<Long> from = site.input(op, X).shape();
    List<Long> to = op.integers(SHAPE);
    require(from.size() == to.size(), "its expand cannot add extents");
    return IntStream.range(0, to.size())
        .mapToObj(i -> from.get(i) == 1 && to.get(i) > 0 ? to.get(i) : 1L)
        .toList();
  }

  private static Op expand(Op op, Site site, List<Long> times) {
    int rank = Math.max(1, site.input(op, X).rank());
    require(
        op.inputs().stream()
            .allMatch(
                slot ->
                    slot.arguments().isEmpty()
                        || slot.name().equals(X)
                        || slot.name().startsWith(OUT)),
        "Scull lowers it only where the repeats are constants");
    require(times.size() <= rank, "its expand cannot add extents");
    List<Long> padded = new ArrayList<>(Collections.nCopies(rank - times.size(), 1L));
    padded.addAll(times);
    return retyped(op, "expand").with("expand_times", Value.longs(padded));
  }

  private static Op topK(Op op, Site site) {
    long axis = op.integer(AXIS, -1);
    require(
        (axis == -1 || axis == site.input(op, X).rank() - 1) && op.flag("largest"),
        "its top_k takes only the largest along the last axis");
    return without(retyped(op, "top_k"), AXIS, "largest", "sorted");
  }
}
