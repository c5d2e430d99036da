package scull.train.layer;

import static scull.ir.TensorType.UNKNOWN;
import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.Y;

import com.google.common.primitives.Longs;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.List;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.build.ProgramBuilder;
import scull.train.Optimizer;
import scull.train.TrainingStep;

/**
 * Builds a model from layers, and works out every shape.
 *
 * <pre>{@code
 * Layers nn = new Layers();
 * String label = nn.floats("label", 1);
 * String rows = nn.embedding("emb", 1000, 8).apply(nn.ids("ids", 3));
 * String logit = nn.linear("out", 1).apply(nn.pool(rows, Pool.SUM));
 * TrainingStep step = nn.minimize(nn.losses().binaryCrossEntropy(logit, label), Optimizer.sgd(0.1));
 * }</pre>
 *
 * Shapes that do not fit throw {@link scull.ir.diagnostic.UsageException} from the call at fault.
 */
public final class Layers extends Functions {
  public Layers() {
    this(new ProgramBuilder());
  }

  /** Adds to a builder, so that ops and weights of your own can stand between the layers. */
  public Layers(ProgramBuilder builder) {
    super(new Graph(builder));
  }

  /** A feed of real numbers. {@code shape} is that of one sample. */
  public String floats(String name, long... shape) {
    return feed(name, DataType.FLOAT32, shape);
  }

  /** A feed of ids or classes. {@code shape} is that of one sample. */
  public String ids(String name, long... shape) {
    return feed(name, DataType.INT64, shape);
  }

  /** A feed with any number of ids for each sample. */
  public String idSequence(String name) {
    return graph.builder().feed(name, TensorType.of(DataType.INT64, UNKNOWN, 1).withLodLevel(1));
  }

  /** Its weight has the layer's name. */
  public Embedding embedding(String name, long rows, long width) {
    return new Embedding(graph, name, rows, width);
  }

  public Linear linear(String name, long width) {
    return new Linear(this, name, width);
  }

  /** Normalizes along the last axis. Its weights are {@code NAME.w} and {@code NAME.b}. */
  public Layer layerNorm(String name) {
    return new Normalization(graph, name, false);
  }

  /** Normalizes each column over the batch, and keeps {@code NAME.mean} and {@code .variance}. */
  public Layer batchNorm(String name) {
    return new Normalization(graph, name, true);
  }

  public Attention attention(String name, long width, long heads) {
    return new Attention(this, name, width, heads);
  }

  /** Makes one row of a sequence of rows, or of those along axis 1. */
  public String pool(String rows, Pool how) {
    TensorType type = graph.type(rows);
    if (type.lodLevel() == 0) {
      graph.real("pool", rows, 3);
      return reduce(how.alongAxis, rows, 1, false);
    }
    graph.real("pool", rows, 2);
    return graph
        .op("sequence_pool", rows)
        .attribute("pooltype", how.ofSequence)
        .output("MaxIndex", graph.constant("pool", TensorType.of(DataType.INT32, type.shape())))
        .result(type.withLodLevel(type.lodLevel() - 1));
  }

  /** Gives each row the length 1, along the last axis. */
  public String unitLength(String x) {
    String squares = scale(dot(x, x), 1, 1e-12);
    return multiply(x, graph.op("rsqrt", squares).result(graph.type(squares)));
  }

  /** Sets a share of the elements to 0 and scales the rest up, in training only. */
  public String dropout(String x, double share) {
    TensorType type = graph.real("dropout", x, 1);
    Graph.require(
        share >= 0 && share < 1, "dropout", "cannot drop that share", "give one from 0 to below 1");
    return graph
        .op("dropout", x)
        .attribute("dropout_prob", (float) share)
        .attribute("dropout_implementation", "upscale_in_train")
        .attribute("is_test", false)
        .output("Mask", graph.constant("mask", TensorType.of(DataType.UINT8, type.shape())))
        .result(type);
  }

  /** 0 where an id is the padding, and 1 elsewhere. */
  public String mask(String ids, long padding) {
    TensorType type = graph.type(ids);
    String pad =
        graph
            .builder()
            .op("fill_constant")
            .attribute("shape", Value.longs(List.of(1L)))
            .attribute("dtype", type.dataType().code())
            .attribute("value", (float) padding)
            .attribute("str_value", Long.toString(padding))
            .result(TensorType.of(type.dataType(), 1));
    TensorType flags = TensorType.of(DataType.BOOL, type.shape()).withLodLevel(type.lodLevel());
    return toFloat(graph.op("not_equal", ids).input(Y, pad).result(flags));
  }

  /** Names a result of the model, which jobs then keep for predictions. */
  @CanIgnoreReturnValue
  public String output(String name, String value) {
    graph.builder().variable(name, graph.type(value));
    graph.op("assign", value).output(OUT, name).target().add();
    return name;
  }

  public Losses losses() {
    return new Losses(this);
  }

  /** The model so far, with its gradient and update ops. The builder stays as it is. */
  public TrainingStep minimize(String loss, Optimizer optimizer) {
    return TrainingStep.derive(graph.builder().main(), graph.builder().startup(), loss, optimizer);
  }

  private String feed(String name, DataType type, long[] shape) {
    for (long extent : shape) {
      Graph.require(
          extent > 0 || extent == UNKNOWN,
          name,
          "has the extent " + extent,
          "give at least 1, or -1 for one that differs from batch to batch");
    }
    return graph
        .builder()
        .feed(name, TensorType.of(type, Longs.concat(new long[] {UNKNOWN}, shape)));
  }
}
