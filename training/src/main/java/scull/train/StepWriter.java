package scull.train;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.ir.op.Slots;
import scull.ir.spelling.Decimals;
import scull.train.gradient.Draft;

/** Appends update ops to a main program, and their state to its startup program. */
final class StepWriter {
  static final DiagnosticType TAKEN =
      DiagnosticType.error(
          "optimizer-name",
          "the optimizer needs the name \"%s\", which is already in use",
          "give the model's variable another name");

  final Draft draft;
  private final Draft startup;
  private final List<Op> ops;
  private final List<Op> firstOps;
  private final Map<String, Op> fills = new LinkedHashMap<>();

  StepWriter(Program main, Program startup) {
    this.draft = new Draft(main);
    this.startup = new Draft(startup);
    this.ops = new ArrayList<>(main.root().ops());
    this.firstOps = startup.root().ops();
  }

  Program main() {
    return draft.withOps(ops);
  }

  /** What an earlier optimizer left in it under the same names gives way. */
  Program startup() {
    return startup.withOps(
        Stream.concat(
                firstOps.stream()
                    .filter(op -> op.firstOutput(Slots.OUT).filter(fills::containsKey).isEmpty()),
                fills.values().stream())
            .toList());
  }

  void add(Op op) {
    ops.add(op.attribute(OpRole.ATTRIBUTE).isPresent() ? op : op.withRole(OpRole.OPTIMIZE));
  }

  /** Adds the op with a new variable as its result. */
  String result(Op op, String wish, TensorType type) {
    String name = draft.fresh(wish, type);
    add(op.withOutput(Slots.OUT, name));
    return name;
  }

  /** Adds a function of one variable, whose result has the same shape. */
  String apply(Op op, String argument) {
    return result(
        op.withInput(Slots.X, argument), argument + "@" + op.type(), draft.type(argument));
  }

  String cast(String name, DataType wanted) {
    TensorType type = draft.type(name);
    return type.dataType() == wanted
        ? name
        : result(
            Op.of("cast")
                .withInput(Slots.X, name)
                .with("in_dtype", Value.of(type.dataType().code()))
                .with("out_dtype", Value.of(wanted.code())),
            name + "@cast",
            TensorType.of(wanted, type.shape()));
  }

  /** Declares a variable that lasts from step to step. */
  String state(String name, TensorType type, double first) {
    if (draft.has(name)) {
      throw new ScullException(TAKEN.with(name));
    }
    Var var =
        Var.of(name, type).with(Var.Flag.PERSISTABLE, true).with(Var.Flag.STOP_GRADIENT, true);
    draft.put(var);
    startup.put(var);
    fills.put(name, constant(type, first).withOutput(Slots.OUT, name).withRole(OpRole.FORWARD));
    return name;
  }

  static Op constant(TensorType type, double value) {
    return Op.of("fill_constant")
        .with("shape", Value.longs(type.shape()))
        .with("dtype", Value.of(type.dataType().code()))
        .with("value", Value.of((float) value))
        .with("str_value", Value.of(Decimals.of(value)));
  }

  static Op scale(double factor) {
    return Op.of("scale")
        .with("scale", Value.of((float) factor))
        .with("bias", Value.of(0f))
        .with("bias_after_scale", Value.of(true));
  }
}
