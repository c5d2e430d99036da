package scull.train.layer;

import static scull.ir.op.Slots.Y;

import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.TensorType;

/** The usual losses. Each is one number: the mean over the batch. */
public final class Losses {
  private static final float LOG_FLOOR = 1e-4f;

  private final Functions functions;
  private final Graph graph;

  Losses(Functions functions) {
    this.functions = functions;
    this.graph = functions.graph;
  }

  /** Of logits, against labels between 0 and 1. */
  public String binaryCrossEntropy(String logits, String labels) {
    String real = target("binaryCrossEntropy", logits, labels);
    return functions.mean(
        graph
            .op("sigmoid_cross_entropy_with_logits", logits)
            .input("Label", real)
            .result(graph.type(logits)));
  }

  /** The same of one probability for each sample, with 0.0001 added inside each logarithm. */
  public String logLoss(String probabilities, String labels) {
    String real = target("logLoss", probabilities, labels);
    TensorType type = graph.type(probabilities);
    Graph.require(
        type.rank() == 2 && type.shape().get(1) == 1,
        "logLoss",
        "takes one column, and got " + graph.shown(probabilities),
        "use binaryCrossEntropy on the logits");
    return functions.mean(
        graph
            .builder()
            .op("log_loss")
            .input("Predicted", probabilities)
            .input("Labels", real)
            .attribute("epsilon", LOG_FLOOR)
            .result("Loss", type));
  }

  /**
   * Of logits for each class along the last axis.
   *
   * @param classes int64, of the logits' shape but for a last extent of 1
   */
  public String crossEntropy(String logits, String classes) {
    TensorType type = graph.real("crossEntropy", logits, 2);
    TensorType each = Graph.withExtent(type, type.rank() - 1, 1);
    Graph.require(
        graph.type(classes).dataType() == DataType.INT64 && fits(each, graph.type(classes)),
        "crossEntropy",
        "cannot score " + graph.shown(logits) + " against " + graph.shown(classes),
        "give one int64 class for each row of logits");
    return functions.mean(
        graph
            .builder()
            .op("softmax_with_cross_entropy")
            .input("Logits", logits)
            .input("Label", classes)
            .output("Softmax", graph.temporary("softmax", type))
            .result("Loss", each));
  }

  public String squaredError(String predictions, String targets) {
    String real = target("squaredError", predictions, targets);
    return functions.mean(functions.square(functions.subtract(predictions, real)));
  }

  public String absoluteError(String predictions, String targets) {
    String real = target("absoluteError", predictions, targets);
    return functions.mean(functions.abs(functions.subtract(predictions, real)));
  }

  /** Half the squared error up to {@code delta}, and linear beyond. */
  public String huber(String predictions, String targets, double delta) {
    String real = target("huber", predictions, targets);
    Graph.require(delta > 0, "huber", "has a delta that is not above 0", "give one that is");
    TensorType type = graph.type(predictions);
    return functions.mean(
        graph
            .op("huber_loss", predictions)
            .input(Y, real)
            .attribute("delta", (float) delta)
            .output("Residual", graph.constant("residual", type))
            .result(type));
  }

  /** For ranking: by how much the better item's score fails to lead by the margin. */
  public String hinge(String better, String worse, double margin) {
    String lead = functions.subtract(better, target("hinge", better, worse));
    return functions.mean(functions.relu(functions.scale(lead, -1, margin)));
  }

  private String target(String loss, String values, String targets) {
    Graph.require(
        fits(graph.real(loss, values, 1), graph.type(targets)),
        loss,
        "cannot score " + graph.shown(values) + " against " + graph.shown(targets),
        "give both the same shape");
    return functions.toFloat(targets);
  }

  private static boolean fits(TensorType one, TensorType other) {
    return one.rank() == other.rank()
        && IntStream.range(0, one.rank())
            .allMatch(axis -> Graph.agree(one.shape().get(axis), other.shape().get(axis)));
  }
}
