package scull.heter.step;

import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.analysis.Dataflow;
import scull.ir.op.OpCosts;
import scull.ir.op.Slots;
import scull.plan.spec.HeterSpec;

/** Estimated sizes and arithmetic for one batch, under the assumptions of job.yaml. */
public final class Estimates implements OpCosts.Sizes {
  private final Dataflow flow;
  private final HeterSpec.Costs costs;
  private final Map<String, Double> reshaped = new HashMap<>();

  public Estimates(Dataflow flow, HeterSpec.Costs costs) {
    this.flow = flow;
    this.costs = costs;
    // The unknown extent of a reshaped tensor need not be the batch.
    for (Op op : flow.program().root().ops()) {
      if (op.type().startsWith("reshape") || op.type().startsWith("flatten")) {
        op.firstInput(Slots.X)
            .ifPresent(
                x ->
                    op.firstOutput(Slots.OUT)
                        .ifPresent(
                            out -> {
                              double elements = elements(x);
                              reshaped.put(out, elements);
                              reshaped.put(Slots.gradientOf(out), elements);
                            }));
      }
    }
  }

  @Override
  public double elements(String name) {
    Double known = reshaped.get(name);
    if (known != null) {
      return known;
    }
    return flow.tensor(name)
        .map(
            type ->
                IntStream.range(0, type.rank())
                    .mapToDouble(axis -> extent(type, axis))
                    .reduce(1, (a, b) -> a * b))
        .orElse(0.0);
  }

  @Override
  public double extent(String name, int axis) {
    return flow.tensor(name)
        .filter(type -> axis < type.rank() && axis >= -type.rank())
        .map(type -> Math.max(1, extent(type, Math.floorMod(axis, type.rank()))))
        .orElse(1.0);
  }

  private double extent(TensorType type, int axis) {
    long declared = type.shape().get(axis);
    if (declared >= 0) {
      return (double) declared;
    }
    return type.shape().indexOf(declared) == axis
        ? costs.batchSize() * Math.pow(costs.sequenceLength(), type.lodLevel())
        : costs.sequenceLength();
  }

  public double bytes(String name) {
    return elements(name) * flow.tensor(name).map(type -> type.dataType().bytes()).orElse(0);
  }

  /** A gradient is taken to cost twice its forward op. */
  public double flops(int op, boolean withGradient) {
    return OpCosts.flops(flow.op(op), this) * (withGradient ? 3 : 1);
  }
}
