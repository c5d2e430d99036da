package scull.train.layer;

import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.build.Initializer;
import scull.ir.build.OpBuilder;
import scull.ir.op.Slots;

/** Normalizes over the batch or over the last axis, and then scales and shifts each column. */
final class Normalization implements Layer {
  private static final float EPSILON = 1e-5f;
  private static final float MOMENTUM = 0.9f;

  private final Graph graph;
  private final String name;
  private final boolean isOverBatch;
  private final Weights weights;

  Normalization(Graph graph, String name, boolean isOverBatch) {
    this.graph = graph;
    this.name = name;
    this.isOverBatch = isOverBatch;
    this.weights = new Weights(name);
  }

  @Override
  public String apply(String input) {
    long width = graph.width(name, input);
    weights.fit(width, this::make);
    TensorType type = graph.type(input);
    OpBuilder op =
        graph
            .op(isOverBatch ? "batch_norm" : "layer_norm", input)
            .input("Scale", name + ".w")
            .input("Bias", name + ".b")
            .attribute("epsilon", EPSILON);
    return (isOverBatch ? overBatch(op, width) : overLastAxis(op, type)).result(Slots.Y, type);
  }

  private OpBuilder overBatch(OpBuilder op, long width) {
    return op.input("Mean", name + ".mean")
        .input("Variance", name + ".variance")
        .output("MeanOut", name + ".mean")
        .output("VarianceOut", name + ".variance")
        .output("SavedMean", statistic(width))
        .output("SavedVariance", statistic(width))
        .output("ReserveSpace", statistic(TensorType.UNKNOWN))
        .attribute("momentum", MOMENTUM)
        .attribute("data_layout", "NHWC")
        .attribute("is_test", false);
  }

  private OpBuilder overLastAxis(OpBuilder op, TensorType type) {
    return op.output("Mean", statistic(TensorType.UNKNOWN))
        .output("Variance", statistic(TensorType.UNKNOWN))
        .attribute("begin_norm_axis", type.rank() - 1);
  }

  private String statistic(long count) {
    return graph.constant(name, TensorType.of(DataType.FLOAT32, count));
  }

  private void make(long width) {
    graph.weight(name + ".w", Initializer.constant(1), width);
    graph.weight(name + ".b", Initializer.constant(0), width);
    if (isOverBatch) {
      TensorType row = TensorType.of(DataType.FLOAT32, width);
      graph.builder().state(name + ".mean", row, Initializer.constant(0));
      graph.builder().state(name + ".variance", row, Initializer.constant(1));
    }
  }
}
