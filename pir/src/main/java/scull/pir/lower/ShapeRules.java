package scull.pir.lower;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.Collections;
import java.util.List;
import java.util.Optional;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.pir.graph.Tensor;

/** Ops that lay elements out anew: reshaping, repeating, joining, splitting and padding. */
final class ShapeRules {
  private static final String AXIS = "axis";
  private static final String SHAPE = "shape";

  private ShapeRules() {}

  static void addTo(Rules rules) {
    rules.add("reshape", ShapeRules::reshape);
    rules.addEach(
        "squeeze>squeeze2 unsqueeze>unsqueeze2",
        (site, type) -> laying(site, type).intsFrom("axes", 1).out(OUT));
    rules.add(
        "flatten",
        site -> laying(site, "flatten_contiguous_range").ints("start_axis", "stop_axis").out(OUT));
    rules.add("transpose", site -> laying(site, "transpose2").intLists("axis=perm").out(OUT));
    rules.add(
        "tile",
        site ->
            site.op("tile")
                .in(X)
                .sizes("repeat_times", Call::narrow, 1, "RepeatTimes", "repeat_times_tensor")
                .out(OUT));
    rules.add(
        "expand",
        site ->
            site.op("expand_v2")
                .in(X)
                .sizes(SHAPE, Call::narrow, 1, "Shape", "expand_shapes_tensor")
                .out(OUT));
    rules.add("expand_as", ShapeRules::expandAs);
    rules.add("broadcast_tensors", site -> site.op("broadcast_tensors").in(X).out(OUT));
    rules.add(
        "repeat_interleave",
        site -> {
          site.ignore("output_size");
          site.op("repeat_interleave").in(X).ints("Repeats=repeats", "dim=axis").out(OUT);
        });
    rules.add("concat", site -> site.op("concat").in(X).intFrom(AXIS, 1).out(OUT));
    rules.add("stack", site -> site.op("stack").in(X).ints(AXIS).out(Y));
    rules.add("split", ShapeRules::split);
    rules.add(
        "split_with_num",
        site ->
            site.op("split")
                .in(X)
                .intFrom(AXIS, 1)
                .ints("num")
                .with("sections", Value.ints(List.of()))
                .out(OUT));
    rules.add("unbind", site -> site.op("unbind").in(X).ints(AXIS).out(OUT));
    rules.add("unstack", site -> site.op("unstack").in(X).ints(AXIS, "num").out(Y));
    rules.add("flip", site -> site.op("flip").in(X).intLists(AXIS).out(OUT));
    rules.add(
        "roll",
        site ->
            site.op("roll")
                .in(X)
                .with("shifts", Value.longs(site.numbers(1, "shift")))
                .longLists(AXIS)
                .out(OUT));
    rules.add(
        "pad",
        site -> site.op("pad").in(X).intLists("paddings").floatFrom("pad_value", 1).out(OUT));
    rules.add(
        "pad3d",
        site ->
            site.op("pad3d")
                .in(X)
                .intsFrom("paddings", 1)
                .texts("mode", "data_format")
                .floats("value=pad_value")
                .out(OUT));
  }

  private static Call laying(Site site, String type) {
    return site.op(type).in(X).notingShapeOf(site.in(0));
  }

  /** One computed extent follows from the others, so the step need not measure the batch for it. */
  private static void reshape(Site site) {
    List<Optional<Long>> entries = site.entries(1);
    List<Long> shape = entries.stream().map(entry -> entry.orElse(-1L)).toList();
    Call call = laying(site, "reshape2");
    if (Collections.frequency(shape, -1L) <= 1) {
      call.with(SHAPE, Call.narrow(shape)).out(OUT);
    } else {
      call.sizes(SHAPE, Call::narrow, 1, "Shape", "ShapeTensor").out(OUT);
    }
  }

  private static void expandAs(Site site) {
    List<Long> stated = site.wholes("target_shape");
    List<Long> shape = site.operand(1).isEmpty() ? stated : site.type(1).shape();
    Call call = site.op("expand_v2").in(X).with(SHAPE, Call.narrow(shape));
    if (shape.contains(TensorType.UNKNOWN)) {
      call.input("Shape", site.shapeOf(site.in(1)));
    }
    call.out(OUT);
  }

  /** The old op takes computed sections only one by one. */
  private static void split(Site site) {
    List<Optional<Long>> sections = site.entries(1);
    Call call = site.op("split").in(X).intFrom(AXIS, 2).with("num", Value.of(0));
    if (sections.contains(Optional.<Long>empty())) {
      List<Tensor> parts = site.operand(1);
      if (parts.size() < sections.size() && parts.get(0).producer().type().equals("stack")) {
        parts = parts.get(0).producer().operand(0);
      }
      Refusal.unless(parts.size() == sections.size(), "with its sections in one tensor");
      call.input("SectionsTensorList", parts.stream().map(site.lowering::nameOf).toList());
    }
    call.with("sections", Call.narrow(sections.stream().map(each -> each.orElse(-1L)).toList()))
        .out(OUT);
  }
}
