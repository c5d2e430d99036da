package scull.pir.lower;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.Value;

/** Ops that measure a tensor, or make one of constants or of random numbers. */
final class CreationRules {
  private static final String SHAPE = "shape";
  private static final String DTYPE = "dtype";
  private static final String VALUE = "value";

  /** A float's normal draw never lies so many deviations from its mean. */
  private static final double UNREACHED = 6;

  private CreationRules() {}

  static void addTo(Rules rules) {
    rules.addEach(
        "shape shape64",
        (site, unused) ->
            site.casting(site.shapeOf(site.in(0)), site.resultType().dataType()).out(OUT));
    rules.add("numel", site -> site.op("size").in("Input").out(OUT));
    rules.add("full", CreationRules::full);
    rules.add("full_int_array", site -> listed(site, VALUE));
    rules.add("assign_value", site -> listed(site, "values"));
    rules.add(
        "empty",
        site -> {
          site.ignore(DTYPE);
          site.filling(0, site.resultType().dataType()).shapeFrom(0).out(OUT);
        });
    rules.add("full_like", CreationRules::fullLike);
    rules.add("full_with_tensor", site -> filled(site, 0).shapeFrom(1).out(OUT));
    rules.add(
        "full_batch_size_like",
        site ->
            site.op("fill_constant_batch_size_like")
                .in("Input")
                .intLists(SHAPE)
                .ints("input_dim_idx", "output_dim_idx")
                .floats(VALUE)
                .typed(DTYPE)
                .out(OUT));
    rules.add(
        "arange",
        site -> {
          site.ignore(DTYPE);
          range(site, site.promoted(0), site.promoted(1), site.promoted(2)).out(OUT);
        });
    rules.add(
        "linspace", site -> site.op("linspace").in("Start", "Stop", "Num").typed(DTYPE).out(OUT));
    rules.add("eye", CreationRules::eye);
    rules.add(
        "triu_indices",
        site -> site.op("triu_indices").ints("row", "col", "offset").typed(DTYPE).out("out"));
    rules.add(
        "tril_indices",
        site -> site.op("tril_indices").ints("rows", "cols", "offset").typed(DTYPE).out("out"));
    rules.add(
        "uniform",
        site ->
            site.op("uniform_random")
                .shapeFrom(0)
                .floatFrom("min", 1)
                .floatFrom("max", 2)
                .ints("seed")
                .typed(DTYPE)
                .out(OUT));
    rules.add("gaussian", site -> normal(site, "gaussian_random").shapeFrom(0).out(OUT));
    rules.add("truncated_gaussian_random", CreationRules::truncatedNormal);
    rules.add(
        "randint",
        site -> site.op("randint").shapeFrom(0).ints("low", "high").typed(DTYPE).out(OUT));
    rules.add("randperm", site -> site.op("randperm").ints("n").typed(DTYPE).out(OUT));
    rules.add(
        "multinomial",
        site ->
            site.op("multinomial").in(X).intFrom("num_samples", 1).flags("replacement").out(OUT));
    rules.add("bernoulli", site -> site.op("bernoulli").in(X).out(OUT));
  }

  private static void full(Site site) {
    site.ignore(DTYPE);
    site.operand(0);
    site.filling(site.real(VALUE), site.resultType().dataType()).longLists(SHAPE).out(OUT);
  }

  /** An op that works in place has an operand, of which it keeps nothing. */
  private static void listed(Site site, String attribute) {
    site.ignore(SHAPE, DTYPE);
    site.operand(0);
    values(site, site.list(attribute), site.resultType()).out(OUT);
  }

  static Call values(Site site, List<Number> numbers, TensorType type) {
    Refusal.unless(
        type.elements().orElse(-1) == numbers.size(), "whose values do not fill its shape");
    Call call =
        site.op("assign_value").with(SHAPE, Call.narrow(type.shape())).with(DTYPE, type.dataType());
    return switch (type.dataType()) {
      case BOOL ->
          call.with(
              "bool_values",
              Value.ints(numbers.stream().map(n -> n.doubleValue() == 0 ? 0 : 1).toList()));
      case INT32 ->
          call.with("int32_values", Value.ints(numbers.stream().map(Number::intValue).toList()));
      case INT64 ->
          call.with("int64_values", Value.longs(numbers.stream().map(Number::longValue).toList()));
      case FLOAT32 ->
          call.with("fp32_values", Value.floats(numbers.stream().map(Number::floatValue).toList()));
      case FLOAT64 ->
          call.with(
              "fp64_values",
              new Value.Float64s(
                  ImmutableList.copyOf(numbers.stream().map(Number::doubleValue).toList())));
      default -> throw new Refusal("with values of type " + type.dataType().label());
    };
  }

  private static Call filled(Site site, int position) {
    site.ignore(DTYPE);
    DataType type = site.resultType().dataType();
    Optional<Number> known = site.knownNumber(position);
    return known.isPresent()
        ? site.filling(known.get(), type)
        : site.filling(0, type).input("ValueTensor", site.promoted(position));
  }

  private static void fullLike(Site site) {
    site.ignore(DTYPE);
    DataType type = site.resultType().dataType();
    Optional<Double> value =
        site.knownNumber(1)
            .map(Number::doubleValue)
            .filter(known -> Float.isFinite(known.floatValue()))
            .filter(known -> type == DataType.FLOAT32 || ArithmeticRules.fitsFloat(known));
    if (value.isPresent()) {
      fillingLike(site, site.in(0), value.get(), type).out(OUT);
    } else {
      filled(site, 1)
          .input("ShapeTensor", site.shapeOf(site.in(0)))
          .with(SHAPE, Value.longs(List.of()))
          .out(OUT);
    }
  }

  static Call fillingLike(Site site, String like, double value, DataType type) {
    return site.op("fill_any_like")
        .input(X, like)
        .with(VALUE, Value.of((float) value))
        .with(DTYPE, type);
  }

  private static Call range(Site site, String start, String end, String step) {
    return site.op("range").input("Start", start).input("End", end).input("Step", step);
  }

  /** The old op cannot take its size from the batch, so this compares two ranges. */
  private static void eye(Site site) {
    site.ignore(DTYPE);
    TensorType type = site.resultType();
    String rows = count(site, 0);
    String column =
        site.op("unsqueeze2")
            .input(X, rows)
            .with("axes", Value.ints(List.of(1)))
            .notingShapeOf(rows)
            .temporary(DataType.INT64, List.of(site.type(rows).shape().get(0), 1L));
    String equal =
        site.pairwise("equal", column, count(site, 1)).temporary(DataType.BOOL, type.shape());
    site.casting(equal, type.dataType()).out(OUT);
  }

  private static String count(Site site, int position) {
    DataType type = DataType.INT64;
    return range(
            site, site.scalar(0, type), site.cast(site.in(position), type), site.scalar(1, type))
        .temporary(type, List.of(site.knownNumber(position).orElse(-1).longValue()));
  }

  private static Call normal(Site site, String type) {
    return site.op(type).floats("mean", "std").ints("seed").typed(DTYPE);
  }

  /**
   * Paddle 2 cuts at two deviations from the mean. Paddle 3 cuts at two numbers, by default -2 and
   * 2, which a small deviation never reaches.
   */
  private static void truncatedNormal(Site site) {
    double mean = site.real("mean");
    double deviation = site.real("std");
    double low = (site.real("a") - mean) / deviation;
    double high = (site.real("b") - mean) / deviation;
    if (low <= -UNREACHED && high >= UNREACHED) {
      normal(site, "gaussian_random").longLists(SHAPE).out(OUT);
      return;
    }
    if (Math.abs(low + 2) < 1e-6 && Math.abs(high - 2) < 1e-6) {
      normal(site, "truncated_gaussian_random").intLists(SHAPE).out(OUT);
      return;
    }
    // The inverse of the distribution function, on uniform draws between its values at the bounds.
    TensorType type = site.resultType();
    String uniform =
        site.op("uniform_random")
            .longLists(SHAPE)
            .with("min", Value.of(0f))
            .with("max", Value.of(1f))
            .ints("seed")
            .typed(DTYPE)
            .temporary(type);
    String between =
        site.op("lerp")
            .input(X, errorFunction(site, low))
            .input(Y, errorFunction(site, high))
            .input("Weight", uniform)
            .temporary(type);
    String standard = site.op("erfinv").input(X, between).temporary(type);
    site.op("clip")
        .input(X, site.scaling(standard, deviation * Math.sqrt(2), mean).temporary(type))
        .with("min", Value.of((float) Math.max(site.real("a"), mean - UNREACHED * deviation)))
        .with("max", Value.of((float) Math.min(site.real("b"), mean + UNREACHED * deviation)))
        .out(OUT);
  }

  private static String errorFunction(Site site, double deviations) {
    String bound = site.scalar(deviations / Math.sqrt(2), site.resultType().dataType());
    return site.op("erf").input(X, bound).temporary(site.type(bound));
  }
}
