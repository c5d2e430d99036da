package scull.passes.classic.lower;

import static com.google.common.collect.ImmutableList.toImmutableList;

import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.analysis.Dataflow;
import scull.ir.analysis.Scopes;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;

/** The block in which ops are being lowered. */
final class Site {
  /** Says why an op has no equivalent in Paddle 1.8.5. */
  static final class Refusal extends RuntimeException {
    private static final long serialVersionUID = 1;

    Refusal(String why) {
      super(why, null, false, false);
    }
  }

  private final Dataflow flow;
  private final Scopes scopes;
  private final int block;
  private final String prefix;
  private final Map<String, Var> added = new LinkedHashMap<>();

  Site(Dataflow flow, int block, String prefix) {
    this.flow = flow;
    this.scopes = flow.scopes();
    this.block = block;
    this.prefix = prefix + "lowered" + block + "_";
  }

  /** The type that a variable has before lowering. */
  TensorType tensor(String name) {
    return find(name).orElseThrow(() -> new Refusal("\"" + name + "\" is not a tensor"));
  }

  Optional<DataType> elements(String name) {
    return find(name).map(TensorType::dataType);
  }

  boolean isSparse(String name) {
    return declaration(name).filter(Var::isSparse).isPresent();
  }

  Program program() {
    return flow.program();
  }

  private Optional<TensorType> find(String name) {
    return declaration(name).flatMap(Var::tensor);
  }

  private Optional<Var> declaration(String name) {
    return Optional.ofNullable(added.get(name)).or(() -> scopes.find(block, name));
  }

  /** The variable that Paddle named a gradient after, unless it is overwritten. */
  Optional<String> differentiated(String gradient) {
    int end = gradient.indexOf(Slots.gradientOf(""));
    return Optional.of(gradient.substring(0, Math.max(0, end)))
        .filter(name -> scopes.find(block, name).isPresent() && flow.writers(name).size() <= 1);
  }

  TensorType input(Op op, String slot) {
    return tensor(op.firstInput(slot).orElseThrow(() -> new Refusal("it lacks its input " + slot)));
  }

  TensorType output(Op op, String slot) {
    return tensor(
        op.firstOutput(slot).orElseThrow(() -> new Refusal("it lacks its output " + slot)));
  }

  String temporary(TensorType type) {
    String name = prefix + added.size();
    added.put(name, Var.of(name, type));
    return name;
  }

  /** A temporary of the same type as a variable, and sparse if that is. */
  String temporaryLike(String name) {
    String like = prefix + added.size();
    VarType.Kind kind = isSparse(name) ? VarType.Kind.SELECTED_ROWS : VarType.Kind.LOD_TENSOR;
    added.put(like, Var.of(like, VarType.of(kind, tensor(name))));
    return like;
  }

  Collection<Var> added() {
    return added.values();
  }

  static void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new Refusal(otherwise);
    }
  }

  static Op retyped(Op op, String type) {
    String suffix = OpTraits.forwardType(op).isPresent() ? "_grad" : "";
    return new Op(
        type + suffix, op.inputs(), op.outputs(), op.attributes(), op.isTarget(), op.residue());
  }

  /** The op without the attributes and inputs of these names. */
  static Op without(Op op, String... names) {
    List<String> gone = List.of(names);
    return new Op(
        op.type(),
        op.inputs().stream().filter(slot -> !gone.contains(slot.name())).collect(toImmutableList()),
        op.outputs(),
        op.attributes().stream()
            .filter(attribute -> !gone.contains(attribute.name()))
            .collect(toImmutableList()),
        op.isTarget(),
        op.residue());
  }
}
