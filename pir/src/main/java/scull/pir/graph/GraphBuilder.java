package scull.pir.graph;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Iterables;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.limit.Limit;

/**
 * Makes nodes of the ops in a file. There, {@code #} is a type, {@code I} and {@code O} are
 * numbered values, {@code A} are attributes, and {@code OA} are marks on the results.
 */
final class GraphBuilder {
  static final String REGIONS = "regions";

  private static final String KIND = "#";
  private static final String NUMBER = "%";
  private static final String DATA = "D";
  private static final int MOST_AXES = 9;
  private static final ImmutableMap<String, String> DIALECTS =
      ImmutableMap.of("0.", "builtin.", "1.", "", "2.", "cf.", "3.", "custom_op.");
  private static final ImmutableMap<String, DataType> DATA_TYPES =
      ImmutableMap.of(
          "0.t_bool", DataType.BOOL,
          "0.t_i8", DataType.INT8,
          "0.t_ui8", DataType.UINT8,
          "0.t_i16", DataType.INT16,
          "0.t_i32", DataType.INT32,
          "0.t_i64", DataType.INT64,
          "0.t_f16", DataType.FLOAT16,
          "0.t_bf16", DataType.BFLOAT16,
          "0.t_f32", DataType.FLOAT32,
          "0.t_f64", DataType.FLOAT64);
  private static final ImmutableMap<String, Double> NOT_FINITE =
      ImmutableMap.of(
          "INF", Double.POSITIVE_INFINITY, "-INF", Double.NEGATIVE_INFINITY, "NaN", Double.NaN);

  private final String source;
  private final ImmutableList.Builder<Node> nodes = ImmutableList.builder();
  private final Map<Long, List<Tensor>> values = new HashMap<>(Map.of(0L, List.of()));
  private long tensors;
  private long mentions;

  GraphBuilder(String source) {
    this.source = source;
  }

  ImmutableList<Node> nodes() {
    return nodes.build();
  }

  void add(int index, Map<?, ?> op) {
    String saved = Damage.text(op.get(KIND), "the type");
    if (saved.equals("p")) {
      addParameter(index, op);
      return;
    }
    String dialect = DIALECTS.get(saved.substring(0, saved.indexOf('.') + 1));
    String type = dialect == null ? saved : dialect + saved.substring(2);
    Node node =
        new Node(index, type, attributes(op.get("A")), operands(op), op.containsKey(REGIONS));
    List<?> results = Damage.list(op.get("O"), "the list of results");
    Map<String, Object> marks = attributes(op.get("OA"));
    for (int position = 0; position < results.size(); position++) {
      Map<?, ?> result = Damage.object(results.get(position), "a result");
      List<Tensor> made =
          switch (type) {
            case "builtin.combine" -> ImmutableList.copyOf(node.inputs());
            case "builtin.split" -> element(node, position);
            case "builtin.slice" ->
                element(node, Damage.whole(node.attributes().get("index"), "the index"));
            default -> tensors(node, result);
          };
      if (isMarked(marks.get("stop_gradient"), position) && !type.equals("builtin.combine")) {
        made.forEach(Tensor::stopGradient);
      }
      define(node, result, made);
    }
    if (type.equals("data") && isMarked(marks.get("persistable"), 0)) {
      node.outputs().forEach(state -> state.storeAs(node.text("name")));
    }
    if (!List.of("builtin.combine", "builtin.split", "builtin.slice").contains(type)) {
      node.overwritten().ifPresent(target -> overwrite(target, node.result(0)));
      nodes.add(node);
    }
  }

  /** Its attributes end with its name. Its marks are: lasts, stops the gradient, trains. */
  private void addParameter(int index, Map<?, ?> op) {
    String name =
        Damage.text(
            Damage.item(Damage.list(op.get("A"), "the attributes"), 3, "the name"), "the name");
    Object marks = op.containsKey("OA") ? op.get("OA") : List.of(1L, 0L, 1L);
    Node node =
        new Node(
            index,
            Node.PARAMETER,
            Map.of("name", name, "persistable", isMarked(marks, 0)),
            List.of(),
            false);
    Map<?, ?> result = Damage.object(op.get("O"), "the result");
    define(node, result, tensors(node, result));
    for (Tensor weight : node.outputs()) {
      weight.storeAs(name);
      if (isMarked(marks, 1) || !isMarked(marks, 2)) {
        weight.stopGradient();
      }
    }
    nodes.add(node);
  }

  private static void overwrite(Tensor target, List<Tensor> result) {
    if (result.size() == 1) {
      target
          .storedAs()
          .ifPresentOrElse(result.get(0)::storeAs, () -> target.replaceBy(result.get(0)));
    }
  }

  private List<List<Tensor>> operands(Map<?, ?> op) {
    List<List<Tensor>> operands = new ArrayList<>();
    boolean unpacks = "0.split".equals(op.get(KIND)) || "0.slice".equals(op.get(KIND));
    for (Object operand : Damage.list(op.get("I"), "the list of operands")) {
      long number = Damage.whole(Damage.object(operand, "an operand").get(NUMBER), "an operand");
      List<Tensor> found = values.get(number);
      if (found == null) {
        throw new Damage("the value " + number + " is read before any op gives it");
      }
      mentions += unpacks ? 1 : found.size();
      Limit.OPERANDS.require(mentions, source);
      boolean isCurrent = unpacks || Iterables.all(found, each -> each.latest().equals(each));
      operands.add(
          isCurrent ? found : ImmutableList.copyOf(Iterables.transform(found, Tensor::latest)));
    }
    return operands;
  }

  private static List<Tensor> element(Node node, long position) {
    List<Tensor> list = node.operand(0);
    if (position < 0 || position >= list.size()) {
      throw new Damage("a list has no entry " + position);
    }
    return List.of(list.get((int) position));
  }

  private void define(Node node, Map<?, ?> result, List<Tensor> made) {
    long number = Damage.whole(result.get(NUMBER), "a result");
    if (values.put(number, made) != null) {
      throw new Damage("the value " + number + " is given twice");
    }
    node.results().add(made);
  }

  private List<Tensor> tensors(Node node, Map<?, ?> result) {
    Map<?, ?> type = Damage.object(result.get("TT"), "a result's type");
    if ("NULL".equals(type.get(KIND))) {
      return List.of();
    }
    List<?> types =
        "0.t_vec".equals(type.get(KIND))
            ? Damage.list(type.get(DATA), "a list's type")
            : List.of(type);
    tensors += types.size();
    Limit.VARIABLES.require(tensors, source);
    List<Tensor> made = new ArrayList<>(types.size());
    types.forEach(each -> made.add(new Tensor(node, dense(Damage.object(each, "a type")))));
    return made;
  }

  private static @Nullable TensorType dense(Map<?, ?> type) {
    if (!"0.t_dtensor".equals(type.get(KIND))) {
      return null;
    }
    List<?> parts = Damage.list(type.get(DATA), "a tensor's type");
    String what = "an element type";
    DataType element = DATA_TYPES.get(Damage.object(Damage.item(parts, 0, what), what).get(KIND));
    List<Long> shape = new ArrayList<>();
    for (Object extent : Damage.list(Damage.item(parts, 1, "a shape"), "a shape")) {
      // Paddle multiplies unknown extents as if they were numbers.
      shape.add(Math.max(TensorType.UNKNOWN, Damage.whole(extent, "an extent")));
    }
    if (shape.size() > MOST_AXES) {
      throw new Damage("a tensor has more than Paddle's " + MOST_AXES + " axes");
    }
    return element == null ? null : TensorType.of(element, shape);
  }

  private static Map<String, Object> attributes(@Nullable Object saved) {
    if (saved == null) {
      return Map.of();
    }
    Map<String, Object> attributes = new LinkedHashMap<>(4);
    for (Object each : Damage.list(saved, "the attributes")) {
      Map<?, ?> attribute = Damage.object(each, "an attribute");
      attributes.put(
          Damage.text(attribute.get("N"), "an attribute's name"),
          plain(Damage.object(attribute.get("AT"), "an attribute's value")));
    }
    return attributes;
  }

  /** A value without the types around it and its entries. JSON has no infinity, so that is text. */
  private static Object plain(Object value) {
    if (value instanceof Map<?, ?> typed) {
      Object data = typed.containsKey("VD") ? NOT_FINITE.get(typed.get("VD")) : typed.get(DATA);
      return data == null ? List.of() : plain(data);
    }
    return value instanceof List<?> items
        ? ImmutableList.copyOf(Iterables.transform(items, GraphBuilder::plain))
        : value;
  }

  private static boolean isMarked(@Nullable Object marks, int position) {
    return marks instanceof List<?> list
        && position < list.size()
        && (list.get(position).equals(true) || list.get(position).equals(1L));
  }
}
