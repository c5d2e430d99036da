package scull.passes.rows;

import static scull.ir.TensorType.UNKNOWN;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.analysis.Dataflow;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.plan.IdLayout;

/** The slots of a plain push: lists of ids, each with the gradient of its rows. */
record Gradients(List<String> ids, List<String> rows, RemoteOps.Counts counts) {
  static Gradients of(Op push) {
    List<String> rows = RemoteOps.gradients(push);
    return new Gradients(RemoteOps.ids(push).subList(0, rows.size()), rows, RemoteOps.counts(push));
  }

  /** These in the order of a pull's lists, if they are of the same ids. */
  Optional<Gradients> inOrderOf(Dataflow flow, int pull, int push) {
    List<Dataflow.Definition> open = new ArrayList<>();
    ids.forEach(name -> open.add(origin(flow, flow.before(push, name))));
    List<Integer> order = new ArrayList<>();
    for (String name : RemoteOps.ids(flow.op(pull))) {
      int slot = open.lastIndexOf(origin(flow, flow.before(pull, name)));
      if (slot < 0) {
        return Optional.empty();
      }
      open.set(slot, new Dataflow.Definition("", Dataflow.ENTRY));
      order.add(slot);
    }
    return Optional.of(
            new Gradients(
                order.stream().map(ids::get).toList(),
                order.stream().map(rows::get).toList(),
                counts))
        .filter(ordered -> order.size() == ids.size());
  }

  /** Ids are widened and reshaped for a pull. */
  private static Dataflow.Definition origin(Dataflow flow, Dataflow.Definition ids) {
    if (ids.writer() == Dataflow.ENTRY) {
      return ids;
    }
    Op op = flow.op(ids.writer());
    String source = op.firstInput(Slots.X).orElse("");
    boolean widens =
        op.type().equals("cast")
            && flow.tensor(source).filter(type -> type.dataType() == DataType.INT32).isPresent()
            && flow.tensor(ids.name()).orElseThrow().dataType() == DataType.INT64;
    return widens || op.type().equals("reshape2")
        ? origin(flow, flow.before(ids.writer(), source))
        : ids;
  }

  /** The gradient of each id, to match {@link BatchRead#columns}. */
  List<String> matrices(Matrices ops, int width) {
    List<String> all = new ArrayList<>(List.of(ops.emit().constant(DataType.FLOAT32, 0, 1, width)));
    for (String name : rows) {
      TensorType type = ops.edit().tensor(name);
      all.add(type.rank() == 2 ? name : ops.emit().reshape(name, UNKNOWN, width));
    }
    return all;
  }

  /** The shows and clicks of the sample of each id, likewise. */
  List<String> countsById(Matrices ops) {
    String ofSamples =
        ops.sideBySide(
            List.of(
                ops.emit().withoutLod(ops.emit().reshape(counts.shows(), UNKNOWN, 1)),
                ops.emit().reshape(counts.clicks(), UNKNOWN, 1)));
    List<String> all = new ArrayList<>(List.of(ops.emit().constant(DataType.FLOAT32, 0, 1, 2)));
    IntStream.range(0, ids.size()).forEach(slot -> all.add(perId(ops, ofSamples, ids.get(slot))));
    return all;
  }

  private static String perId(Matrices ops, String ofSamples, String ids) {
    TensorType type = ops.edit().tensor(ids);
    if (type.lodLevel() > 0) {
      return ops.oncePerStep(ofSamples, ids);
    }
    int columns = Math.toIntExact(IdLayout.columns(type).orElseThrow());
    return columns == 1
        ? ofSamples
        : ops.emit().reshape(ops.sideBySide(Collections.nCopies(columns, ofSamples)), UNKNOWN, 2);
  }
}
