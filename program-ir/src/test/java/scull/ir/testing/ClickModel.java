package scull.ir.testing;

import static scull.ir.DataType.FLOAT32;
import static scull.ir.DataType.INT64;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.build.Initializer;
import scull.ir.build.OpBuilder;
import scull.ir.build.ProgramBuilder;

/**
 * A click model of any size, with the ops that Paddle would write for it: each slot is looked up
 * and pooled, and the pooled slots feed a stack of layers. Everything is trained by Adam.
 */
public final class ClickModel {
  private static final int WIDTH = 8;
  private static final TensorType ROWS = TensorType.of(FLOAT32, -1, WIDTH);
  private static final TensorType NUMBER = TensorType.of(FLOAT32, 1);

  /** The name of the loss. */
  public static final String LOSS = "loss";

  private final ProgramBuilder builder = new ProgramBuilder();
  private final Map<String, TensorType> types = new HashMap<>();
  private final List<String> parameters = new ArrayList<>();
  private final List<String> feeds = new ArrayList<>();
  private final Deque<Runnable> backward = new ArrayDeque<>();
  private final ListMultimap<String, String> tableGradients =
      MultimapBuilder.linkedHashKeys().arrayListValues().build();

  /**
   * @param activations how many further activations follow the last layer
   * @param accelerators how many devices share the layers, in equal runs; with 0 no op has a label
   */
  public ClickModel(int slots, int tables, int layers, int activations, int accelerators) {
    for (int table = 0; table < tables; table++) {
      parameter("table_" + table, 1000, WIDTH);
    }
    List<String> pooled = new ArrayList<>();
    for (int slot = 0; slot < slots; slot++) {
      pooled.add(pooledLookup("slot_" + slot, "table_" + slot % tables));
    }
    String hidden = concat(pooled);
    for (int layer = 0; layer < layers; layer++) {
      String input = hidden;
      String name = "layer_" + layer;
      String device = accelerators == 0 ? "" : "gpu:" + (long) layer * accelerators / layers;
      hidden =
          device.isEmpty()
              ? layer(name, input)
              : builder.onDevice(device, () -> layer(name, input));
    }
    for (int activation = 0; activation < activations; activation++) {
      hidden = unary("tanh", hidden, variable("activation_" + activation, ROWS));
    }
    loss(hidden);
    builder.withRole(OpRole.BACKWARD, () -> backward.forEach(Runnable::run));
    builder.withRole(OpRole.BACKWARD, this::sumTableGradients);
    builder.withRole(OpRole.OPTIMIZE, this::optimize);
  }

  public Program main() {
    return builder.main();
  }

  public Program startup() {
    return builder.startup();
  }

  public List<String> feeds() {
    return List.copyOf(feeds);
  }

  private String pooledLookup(String slot, String table) {
    feeds.add(builder.feed(slot, TensorType.of(INT64, -1, 1).withLodLevel(1)));
    String rows = variable(slot + ".rows", ROWS.withLodLevel(1));
    lookup("lookup_table", slot, table).output("Out", rows).add();
    backward.push(
        () -> {
          String part = rowGradient(table + "@GRAD@" + slot, table);
          tableGradients.put(table, part);
          lookup("lookup_table_grad", slot, table)
              .input("Out@GRAD", rows + "@GRAD")
              .output("W@GRAD", part)
              .add();
        });
    return unary("sequence_pool", rows, variable(slot + ".pooled", ROWS));
  }

  private OpBuilder lookup(String type, String slot, String table) {
    return builder
        .op(type)
        .input("Ids", slot)
        .input("W", table)
        .attribute("is_sparse", true)
        .attribute("padding_idx", -1L);
  }

  private String concat(List<String> parts) {
    String joined = variable("joined", TensorType.of(FLOAT32, -1, (long) WIDTH * parts.size()));
    builder.op("concat").input("X", parts).output("Out", joined).attribute("axis", 1).add();
    backward.push(
        () ->
            builder
                .op("concat_grad")
                .input("X", parts)
                .input("Out@GRAD", joined + "@GRAD")
                .output("X@GRAD", parts.stream().map(this::gradient).toList())
                .attribute("axis", 1)
                .add());
    return joined;
  }

  private String layer(String name, String input) {
    String weight = parameter(name + ".w", types.get(input).shape().get(1), WIDTH);
    String product = binary("mul", input, weight, variable(name + ".product", ROWS));
    String sum =
        binary(
            "elementwise_add",
            product,
            parameter(name + ".b", WIDTH),
            variable(name + ".sum", ROWS));
    return unary("relu", sum, variable(name, ROWS));
  }

  private void loss(String hidden) {
    builder.withRole(OpRole.LOSS, () -> unary("mean", hidden, variable(LOSS, NUMBER)));
    builder.withRole(
        OpRole.LOSS_GRADIENT,
        () ->
            builder
                .op("fill_constant")
                .output("Out", gradient(LOSS))
                .attribute("shape", Value.longs(List.of(1L)))
                .attribute("value", 1f)
                .add());
  }

  private String unary(String type, String x, String out) {
    builder.op(type).input("X", x).output("Out", out).add();
    backward.push(
        () ->
            builder
                .op(type + "_grad")
                .input("X", x)
                .input("Out@GRAD", out + "@GRAD")
                .output("X@GRAD", gradient(x))
                .add());
    return out;
  }

  private String binary(String type, String x, String y, String out) {
    builder.op(type).input("X", x).input("Y", y).output("Out", out).add();
    backward.push(
        () ->
            builder
                .op(type + "_grad")
                .input("X", x)
                .input("Y", y)
                .input("Out@GRAD", out + "@GRAD")
                .output("X@GRAD", gradient(x))
                .output("Y@GRAD", gradient(y))
                .add());
    return out;
  }

  private void sumTableGradients() {
    tableGradients
        .asMap()
        .forEach(
            (table, parts) ->
                builder
                    .op("sum")
                    .input("X", List.copyOf(parts))
                    .output("Out", rowGradient(table + "@GRAD", table))
                    .add());
  }

  private void optimize() {
    String rate = builder.state("rate", NUMBER, Initializer.constant(0.001f));
    for (String parameter : parameters) {
      OpBuilder adam =
          builder
              .op("adam")
              .input("Param", parameter)
              .input("Grad", parameter + "@GRAD")
              .input("LearningRate", rate)
              .output("ParamOut", parameter)
              .attribute("lazy_mode", true);
      for (String slot : List.of("Moment1", "Moment2", "Beta1Pow", "Beta2Pow")) {
        boolean isMoment = slot.startsWith("Moment");
        float start = isMoment ? 0 : slot.equals("Beta1Pow") ? 0.9f : 0.999f;
        String state =
            builder.state(
                parameter + "." + slot,
                isMoment ? types.get(parameter) : NUMBER,
                Initializer.constant(start));
        adam.input(slot, state).output(slot + "Out", state);
      }
      adam.add();
    }
  }

  private String parameter(String name, long... shape) {
    types.put(name, TensorType.of(FLOAT32, shape));
    parameters.add(name);
    return builder.parameter(name, types.get(name), Initializer.uniform(-0.1f, 0.1f, 1));
  }

  private String variable(String name, TensorType type) {
    types.put(name, type);
    return builder.variable(name, type);
  }

  private String gradient(String name) {
    return builder.variable(name + "@GRAD", types.get(name));
  }

  private String rowGradient(String name, String table) {
    return builder.variable(Var.of(name, VarType.of(VarType.Kind.SELECTED_ROWS, types.get(table))));
  }
}
