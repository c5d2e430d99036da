package scull.ir.build;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import scull.ir.Attribute;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Slot;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.op.Slots;

/**
 * One op in the making. It joins its block when {@link #add} or {@link #result} is called, so ops
 * that are built in its arguments run before it.
 */
public final class OpBuilder {
  private static final DiagnosticType REPEATED =
      DiagnosticType.error(
          "build-repeated", "%s is given twice", "give it once; a slot takes several variables");
  private static final DiagnosticType SCOPED =
      DiagnosticType.error(
          "build-scoped-attribute",
          "%s is set by the builder",
          "build the op inside withRole or onDevice");
  private static final DiagnosticType UNFINISHED =
      DiagnosticType.error(
          "build-unfinished",
          "op %s was begun but never added",
          "end its chain of calls with add() or result(type)");
  private static final DiagnosticType ALREADY_ADDED =
      DiagnosticType.error(
          "build-already-added",
          "op %s is already in the program",
          "call add or result last, and only once");

  private final ProgramBuilder program;
  private final Declarations declarations;
  private final BlockDraft block;
  private final OpRole role;
  private final String device;
  private Op op;
  private boolean added;

  OpBuilder(
      ProgramBuilder program,
      Declarations declarations,
      BlockDraft block,
      String type,
      OpRole role,
      String device) {
    this.program = program;
    this.declarations = declarations;
    this.block = block;
    this.op = Op.of(type);
    this.role = role;
    this.device = device;
  }

  @CanIgnoreReturnValue
  public OpBuilder input(String slot, String... variables) {
    return input(slot, List.of(variables));
  }

  @CanIgnoreReturnValue
  public OpBuilder input(String slot, List<String> variables) {
    String part = requireNew("input", slot, op.inputs().stream().map(Slot::name));
    requireVisible(variables, part);
    op = op.withInput(slot, variables);
    return this;
  }

  @CanIgnoreReturnValue
  public OpBuilder output(String slot, String... variables) {
    return output(slot, List.of(variables));
  }

  @CanIgnoreReturnValue
  public OpBuilder output(String slot, List<String> variables) {
    requireVisible(variables, requireNewOutput(slot));
    op = op.withOutput(slot, variables);
    return this;
  }

  @CanIgnoreReturnValue
  public OpBuilder attribute(String name, int value) {
    return attribute(name, Value.of(value));
  }

  @CanIgnoreReturnValue
  public OpBuilder attribute(String name, long value) {
    return attribute(name, Value.of(value));
  }

  /** There is no overload for double, because Paddle checks the kind and mostly wants 32 bits. */
  @CanIgnoreReturnValue
  public OpBuilder attribute(String name, float value) {
    return attribute(name, Value.of(value));
  }

  @CanIgnoreReturnValue
  public OpBuilder attribute(String name, boolean value) {
    return attribute(name, Value.of(value));
  }

  @CanIgnoreReturnValue
  public OpBuilder attribute(String name, String value) {
    return attribute(name, Value.of(value));
  }

  /** An attribute of any kind, such as a list, or the result of {@link ProgramBuilder#block}. */
  @CanIgnoreReturnValue
  public OpBuilder attribute(String name, Value value) {
    String part = requireNew("attribute", name, op.attributes().stream().map(Attribute::name));
    if (name.equals(OpRole.ATTRIBUTE) || name.equals(Op.DEVICE)) {
      throw new UsageException(SCOPED.with(part));
    }
    Op probe = Op.of(op.type()).with(name, value);
    requireVisible(probe.inputNames(), part);
    probe.subBlocks().forEach(index -> program.requireChild(index, block, part));
    op = op.with(name, value);
    return this;
  }

  /** Marks the op's outputs as results of the model, which a job keeps. */
  @CanIgnoreReturnValue
  public OpBuilder target() {
    requireUnfinished();
    op =
        new Op(
            op.type(), op.inputs(), op.outputs(), op.attributes(), Optional.of(true), op.residue());
    return this;
  }

  /** Appends the op to its block. */
  public void add() {
    requireUnfinished();
    block.ops().add(op.withRole(role).onDevice(device));
    added = true;
  }

  /** Appends the op with a fresh variable in its {@code Out} slot, and gives that name. */
  public String result(TensorType type) {
    return result(Slots.OUT, type);
  }

  /** Appends the op with a fresh variable in an output slot, and gives that name. */
  public String result(String slot, TensorType type) {
    requireNewOutput(slot);
    String name = declarations.fresh(op.type());
    declarations.declare(Var.of(name, type), block);
    output(slot, name).add();
    return name;
  }

  void requireAdded() {
    if (!added) {
      throw new UsageException(UNFINISHED.with(op.type()));
    }
  }

  @CanIgnoreReturnValue
  private String requireNewOutput(String slot) {
    return requireNew("output", slot, op.outputs().stream().map(Slot::name));
  }

  /** Gives the words for this part of the op in messages. */
  private String requireNew(String kind, String name, Stream<String> given) {
    requireUnfinished();
    String part = kind + " " + name + " of op " + op.type();
    if (given.anyMatch(name::equals)) {
      throw new UsageException(REPEATED.with(part));
    }
    return part;
  }

  private void requireVisible(List<String> variables, String part) {
    variables.forEach(variable -> declarations.requireVisible(variable, block, part));
  }

  private void requireUnfinished() {
    if (added) {
      throw new UsageException(ALREADY_ADDED.with(op.type()));
    }
  }
}
