package scull.pir.lower;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import com.google.common.primitives.Ints;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.Value;

/** Ops that read or write some of a tensor's elements: by a range, by indices or by a mask. */
final class IndexRules {
  private static final String INPUT = "Input";
  private static final String INDEX = "Index";
  private static final String AXES = "axes";

  private IndexRules() {}

  static void addTo(Rules rules) {
    rules.add("slice", IndexRules::slice);
    rules.add("strided_slice", IndexRules::stridedSlice);
    rules.add(
        "set_value",
        site -> {
          TensorType type = TensorType.of(site.resultType().dataType(), site.wholes("shape"));
          set(site, CreationRules.values(site, site.list("values"), type).temporary(type), 1);
        });
    rules.add("set_value_with_tensor", site -> set(site, site.promoted(1), 2));
    rules.add("index_put", IndexRules::put);
    rules.add("gather", IndexRules::gather);
    rules.add("gather_nd", site -> site.op("gather_nd").in(X, INDEX).out(OUT));
    rules.add(
        "index_select", site -> site.op("index_select").in(X, INDEX).ints("dim=axis").out(OUT));
    rules.add("index_sample", site -> site.op("index_sample").in(X, INDEX).out(OUT));
    rules.add(
        "take_along_axis",
        site -> site.op("take_along_axis").in(INPUT, INDEX).ints("Axis=axis").out("Result"));
    rules.add(
        "put_along_axis",
        site ->
            site.op("put_along_axis")
                .in(INPUT, INDEX, "Value")
                .ints("Axis=axis")
                .texts("Reduce=reduce")
                .flags("Include_self=include_self")
                .out("Result"));
    rules.add(
        "scatter", site -> site.op("scatter").in(X, "Ids", "Updates").flags("overwrite").out(OUT));
    rules.add("scatter_nd_add", site -> site.op("scatter_nd_add").in(X, INDEX, "Updates").out(OUT));
    rules.add(
        "index_add", site -> site.op("index_add").in(X, INDEX, "AddValue").ints("axis").out(OUT));
    rules.add("masked_select", site -> site.op("masked_select").in(X, "Mask").out(Y));
    rules.add("nonzero", site -> site.op("where_index").in("Condition").out(OUT));
    rules.add(
        "one_hot",
        site ->
            site.op("one_hot_v2")
                .in(X)
                .intFrom("depth", 1)
                .typed("dtype")
                .with("allow_out_of_range", Value.of(false))
                .out(OUT));
    rules.add("sequence_mask", IndexRules::mask);
    rules.add(
        "searchsorted",
        site ->
            site.op("searchsorted")
                .in("SortedSequence", "Values")
                .flags("out_int32", "right")
                .out(OUT));
  }

  private static void slice(Site site) {
    site.ignore("infer_flags");
    slicing(site, "slice").intLists("decrease_axis").out(OUT);
  }

  private static Call slicing(Site site, String type) {
    boolean isKnown = site.knownNumbers(1).isPresent() && site.knownNumbers(2).isPresent();
    return site.op(type)
        .in(INPUT)
        .intLists(AXES)
        .sizes("starts", Call::narrow, 1, "StartsTensor", "StartsTensorList")
        .sizes("ends", Call::narrow, 2, "EndsTensor", "EndsTensorList")
        .with(
            "infer_flags",
            Value.ints(Collections.nCopies(site.wholes(AXES).size(), isKnown ? 1 : -1)));
  }

  /**
   * The old op has rules of its own for the bounds of a negative stride. So such an axis is
   * flipped, which turns index i into -1 - i.
   */
  private static void stridedSlice(Site site) {
    List<Long> strides = site.numbers(3, "stride");
    Value none = Value.ints(List.of());
    if (strides.stream().allMatch(stride -> stride > 0)) {
      slicing(site, "strided_slice")
          .with("strides", Call.narrow(strides))
          .with("decrease_axis", none)
          .out(OUT);
      return;
    }
    List<Long> axes = site.wholes(AXES);
    List<Long> starts = new ArrayList<>(site.numbers(1, "start and a negative stride"));
    List<Long> ends = new ArrayList<>(site.numbers(2, "end and a negative stride"));
    Refusal.unless(
        Stream.of(starts, ends, strides).allMatch(list -> list.size() == axes.size()),
        "without bounds for each axis");
    List<Long> flipped = new ArrayList<>();
    for (int i = 0; i < axes.size(); i++) {
      if (strides.get(i) < 0) {
        Refusal.unless(ends.get(i) != -1, "with a negative stride that ends at -1");
        flipped.add(axes.get(i));
        starts.set(i, Math.max(-Integer.MAX_VALUE, -1 - starts.get(i)));
        ends.set(i, -1 - ends.get(i));
      }
    }
    site.op("strided_slice")
        .input(
            INPUT, site.op("flip").in(X).with("axis", Call.narrow(flipped)).temporary(site.type(0)))
        .intLists(AXES)
        .with("starts", Call.narrow(starts))
        .with("ends", Call.narrow(ends))
        .with("strides", Call.narrow(strides.stream().map(Math::abs).toList()))
        .with("infer_flags", Value.ints(Collections.nCopies(axes.size(), 1)))
        .with("decrease_axis", none)
        .out(OUT);
  }

  /**
   * @param bounds the position of the starts, which the ends and the steps follow
   */
  private static void set(Site site, String values, int bounds) {
    TensorType type = site.resultType();
    Call call =
        site.op("set_value")
            .in(INPUT)
            .input("ValueTensor", values)
            .longLists(AXES, "decrease_axes", "none_axes")
            .with("starts", Value.longs(site.numbers(bounds, "start")))
            .with("ends", Value.longs(site.numbers(bounds + 1, "end")))
            .with("steps", Value.longs(site.numbers(bounds + 2, "step")))
            .with("dtype", type.dataType());
    if (!site.wholes(AXES).isEmpty()) {
      call.out(OUT);
    } else if (site.type(values).shape().equals(type.shape())) {
      site.gives(values);
    } else {
      String zeros =
          CreationRules.fillingLike(site, site.in(0), 0, type.dataType()).temporary(type);
      site.pairwise("elementwise_add", zeros, values).out(OUT);
    }
  }

  /** Only {@code x[mask] = number}. The mask covers the first axes. */
  private static void put(Site site) {
    site.requireUnset("accumulate", 0);
    Refusal.unless(
        site.operand(1).size() == 1
            && site.type(1).dataType() == DataType.BOOL
            && site.type(2).elements().orElse(0) == 1,
        "unless it puts one number under a mask");
    String mask = site.in(1);
    List<Long> shape = new ArrayList<>(site.type(1).shape());
    List<Long> added = new ArrayList<>();
    while (shape.size() < site.type(0).rank()) {
      added.add((long) shape.size());
      shape.add(1L);
    }
    if (!added.isEmpty()) {
      mask =
          site.op("unsqueeze2")
              .input(X, mask)
              .with(AXES, Call.narrow(added))
              .notingShapeOf(mask)
              .temporary(DataType.BOOL, shape);
    }
    ArithmeticRules.choose(site, mask, site.promoted(2), site.in(0));
  }

  /** Along any later axis, the old op has a wrong gradient. */
  private static void gather(Site site) {
    int rank = site.type(0).rank();
    long stated = site.number(2, "axis").longValue();
    int axis = Ints.saturatedCast(stated < 0 ? stated + rank : stated);
    TensorType index = site.type(1);
    Refusal.unless(
        index.rank() == 0 || site.resultType().rank() == rank, "with indices of several axes");
    if (axis == 0) {
      site.op("gather").in(X, INDEX).with("axis", Value.of(0)).out(OUT);
      return;
    }
    Refusal.unless(0 < axis && axis < rank, "along an axis that its operand lacks");
    Call select = site.op("index_select").in(X).with("dim", Value.of(axis));
    if (index.rank() == 1) {
      select.input(INDEX, site.in(1)).out(OUT);
      return;
    }
    long count = index.elements().orElse(TensorType.UNKNOWN);
    select.input(
        INDEX,
        site.op("reshape2")
            .input(X, site.in(1))
            .with("shape", Value.ints(List.of(-1)))
            .notingShapeOf(site.in(1))
            .temporary(index.dataType(), List.of(count)));
    if (index.rank() > 0) {
      select.out(OUT);
      return;
    }
    List<Long> shape = new ArrayList<>(site.type(0).shape());
    shape.set(axis, 1L);
    String picked = select.temporary(site.resultType().dataType(), shape);
    site.op("squeeze2")
        .input(X, picked)
        .with(AXES, Value.ints(List.of(axis)))
        .notingShapeOf(picked)
        .out(OUT);
  }

  private static void mask(Site site) {
    Optional<Number> longest = site.knownNumber(1);
    Call call = site.op("sequence_mask").in(X).typed("out_dtype");
    if (longest.isEmpty()) {
      call.input("MaxLenTensor", site.cast(site.in(1), DataType.INT32));
    }
    call.with("maxlen", Value.of(longest.orElse(-1).intValue())).out(Y);
  }
}
