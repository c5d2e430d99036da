package scull.train.layer;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.ArrayList;
import java.util.List;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.build.Initializer;
import scull.ir.op.Lookup;

/**
 * A table with a row for each id, and a sparse gradient. Ids of shape {@code [-1, n]} give {@code
 * [-1, n, width]}, and a sequence of ids gives a sequence of rows.
 */
public final class Embedding implements Layer {
  private final Graph graph;
  private final String name;
  private final long rows;
  private final long width;
  private final Weights weights;
  private Initializer initializer = Initializer.normal(0, 0.01f, 0);
  private long padding = Lookup.NO_PADDING;
  private boolean isSparse = true;

  Embedding(Graph graph, String name, long rows, long width) {
    Graph.requirePositive(name, "number of rows", rows);
    Graph.requirePositive(name, "width", width);
    this.graph = graph;
    this.name = name;
    this.rows = rows;
    this.width = width;
    this.weights = new Weights(name);
  }

  /** In place of a normal distribution with the deviation 0.01. */
  @CanIgnoreReturnValue
  public Embedding initializer(Initializer value) {
    weights.requireUnmade();
    initializer = value;
    return this;
  }

  /** An id that always reads as zeros. */
  @CanIgnoreReturnValue
  public Embedding padding(long id) {
    weights.requireUnmade();
    Graph.require(
        id >= 0 && id < rows,
        name,
        "has no row " + id + " to pad with",
        "give an id below " + rows);
    padding = id;
    return this;
  }

  /** Trains the table like any other matrix, so that each trainer holds all of it. */
  @CanIgnoreReturnValue
  public Embedding dense() {
    weights.requireUnmade();
    isSparse = false;
    return this;
  }

  @Override
  public String apply(String ids) {
    TensorType type = graph.type(ids);
    Graph.require(
        type.dataType() == DataType.INT64 && type.rank() > 0,
        name,
        "takes int64 ids, and got " + graph.shown(ids),
        "declare the feed with ids or idSequence");
    weights.fit(width, unused -> graph.weight(name, initializer, rows, width));
    List<Long> shape = new ArrayList<>(type.shape());
    // The first version of the op drops the last extent of its ids.
    boolean isColumnOfSteps = type.lodLevel() > 0 && type.rank() == 2 && shape.get(1) == 1;
    if (isColumnOfSteps) {
      shape.remove(1);
    }
    shape.add(width);
    return graph
        .builder()
        .op(isColumnOfSteps ? "lookup_table" : "lookup_table_v2")
        .input("Ids", ids)
        .input("W", name)
        .attribute("padding_idx", padding)
        .attribute("is_sparse", isSparse)
        .result(TensorType.of(DataType.FLOAT32, shape).withLodLevel(type.lodLevel()));
  }
}
