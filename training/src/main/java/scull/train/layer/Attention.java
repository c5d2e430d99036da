package scull.train.layer;

import java.util.List;
import java.util.Optional;
import scull.ir.TensorType;

/**
 * Scaled dot-product attention with several heads, over values of shape {@code [-1, steps, width]}.
 * It has the linear layers {@code NAME.query}, {@code .key}, {@code .value} and {@code .out}.
 */
public final class Attention implements Layer {
  /** Leaves a masked step no weight, and no NaN where all of a sample's are masked. */
  private static final double HIDDEN = 1e9;

  private final Functions functions;
  private final Graph graph;
  private final String name;
  private final long heads;
  private final long width;
  private final Linear query;
  private final Linear key;
  private final Linear value;
  private final Linear out;

  Attention(Functions functions, String name, long width, long heads) {
    Graph.requirePositive(name, "number of heads", heads);
    Graph.require(
        width % heads == 0,
        name,
        "cannot share a width of " + width + " among " + heads + " heads",
        "make the width a multiple of the heads");
    this.functions = functions;
    this.graph = functions.graph;
    this.name = name;
    this.heads = heads;
    this.width = width;
    this.query = new Linear(functions, name + ".query", width);
    this.key = new Linear(functions, name + ".key", width);
    this.value = new Linear(functions, name + ".value", width);
    this.out = new Linear(functions, name + ".out", width);
  }

  /** Each step attends to all steps of its sample. */
  @Override
  public String apply(String steps) {
    return apply(steps, steps);
  }

  /** Each of the queries attends to all the steps. The result has a row for each query. */
  public String apply(String queries, String steps) {
    return attend(queries, steps, Optional.empty());
  }

  /**
   * The same, with some steps left out.
   *
   * @param mask of shape {@code [-1, steps]}: 1 for a step that counts, and otherwise 0
   */
  public String apply(String queries, String steps, String mask) {
    return attend(queries, steps, Optional.of(mask));
  }

  private String attend(String queries, String steps, Optional<String> mask) {
    requireSteps(queries);
    requireSteps(steps);
    String asked = functions.transpose(byHead(query.apply(queries)), 0, 2, 1, 3);
    String keys = functions.transpose(byHead(key.apply(steps)), 0, 2, 3, 1);
    String values = functions.transpose(byHead(value.apply(steps)), 0, 2, 1, 3);
    double temperature = Math.sqrt((double) width / (double) heads);
    String scores = functions.scale(functions.matmul(asked, keys), 1 / temperature, 0);
    if (mask.isPresent()) {
      scores = functions.add(scores, penalty(mask.get(), steps));
    }
    String mixed = functions.matmul(functions.softmax(scores), values);
    return out.apply(graph.reshaped(functions.transpose(mixed, 0, 2, 1, 3), 2, List.of(width)));
  }

  private String byHead(String rows) {
    return graph.reshaped(rows, 2, List.of(heads, width / heads));
  }

  private String penalty(String mask, String steps) {
    TensorType type = graph.real(name, mask, 2);
    Graph.require(
        type.rank() == 2 && Graph.agree(type.shape().get(1), graph.type(steps).shape().get(1)),
        name,
        "cannot mask " + graph.shown(steps) + " with " + graph.shown(mask),
        "give one number for each step");
    TensorType spread =
        Graph.shaped(type, List.of(type.shape().get(0), 1L, 1L, type.shape().get(1)));
    return graph.rearranged(
        "unsqueeze2", functions.scale(mask, HIDDEN, -HIDDEN), "axes", List.of(1, 2), spread);
  }

  private void requireSteps(String input) {
    Graph.require(
        graph.type(input).rank() == 3 && graph.type(input).lodLevel() == 0,
        name,
        "takes the axes [batch, steps, width], and got " + graph.shown(input),
        "look up a padded feed of ids, or stack or reshape the rows");
  }
}
