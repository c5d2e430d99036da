package scull.cli.fuzz;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.OptionalInt;
import java.util.stream.Stream;
import scull.ir.Attribute;
import scull.ir.Block;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.Slot;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.VarType;

/** Damages a program in one place. Random bytes would seldom get past the decoder. */
record ProgramEdits(Choices choices, Program program) {
  private static final ImmutableList<Long> NUMBERS =
      ImmutableList.of(
          0L,
          1L,
          2L,
          3L,
          -1L,
          -2L,
          256L,
          1L << 31,
          1L << 40,
          1L << 56,
          Long.MAX_VALUE,
          Long.MIN_VALUE);
  private static final ImmutableList<String> TYPES =
      ImmutableList.of(
          "",
          "lookup_table",
          "lookup_table_v2",
          "lookup_table_grad",
          "lookup_table_v2_grad",
          "sgd",
          "adam",
          "adagrad",
          "momentum",
          "sum",
          "scale",
          "mean",
          "auc",
          "assign",
          "cast",
          "data_norm",
          "increment",
          "fill_constant",
          "while",
          "conditional_block",
          "feed",
          "fetch",
          "read",
          "send",
          "distributed_lookup_table",
          "distributed_push_sparse");
  private static final ImmutableList<String> TEXTS =
      ImmutableList.of("", "cpu", "gpu", "gpu:99999999999", "../x", "%s", ":", Var.EMPTY);

  Program apply() {
    List<Block> blocks = new ArrayList<>(program.blocks());
    int at = choices.flag() ? choices.below(blocks.size()) : 0;
    blocks.set(at, block(blocks.get(at)));
    return program.withBlocks(blocks);
  }

  private Block block(Block block) {
    return switch (choices.below(16)) {
      case 1, 2, 3, 4, 5 -> block.withVars(choices.edit(block.vars(), this::variable));
      case 6 ->
          new Block(
              block.index(),
              blockIndex(),
              OptionalInt.of(blockIndex()),
              block.vars(),
              block.ops(),
              block.residue());
      default -> block.withOps(choices.edit(block.ops(), this::op));
    };
  }

  private Var variable(Var var) {
    TensorType tensor = var.tensor().orElse(TensorType.of(DataType.FLOAT32));
    return switch (choices.below(8)) {
      case 1 -> var.with(choices.of(List.of(Var.Flag.values())), choices.flag());
      case 2 -> var.withType(VarType.of(choices.of(List.of(VarType.Kind.values()))));
      case 3 -> var.withType(VarType.of(VarType.Kind.SELECTED_ROWS, tensor));
      case 4 -> var.withType(VarType.dense(tensor.withLodLevel(number().intValue())));
      case 5 ->
          var.withType(
              VarType.dense(TensorType.of(choices.of(List.of(DataType.values())), tensor.shape())));
      default ->
          var.withType(
              VarType.dense(
                  TensorType.of(
                      tensor.dataType(), choices.edit(tensor.shape(), extent -> number()))));
    };
  }

  private Op op(Op op) {
    String type = op.type();
    ImmutableList<Slot> inputs = op.inputs();
    ImmutableList<Slot> outputs = op.outputs();
    ImmutableList<Attribute> attributes = op.attributes();
    switch (choices.below(10)) {
      case 1 -> type = choices.of(TYPES);
      case 2, 3, 4 -> inputs = choices.edit(inputs, this::slot);
      case 5, 6 -> outputs = choices.edit(outputs, this::slot);
      case 7 -> {
        return op.with(
            choices.of(List.of(Op.DEVICE, OpRole.ATTRIBUTE, Op.ROLE_VARS, "sub_block")), value());
      }
      default ->
          attributes =
              choices.edit(attributes, old -> new Attribute(old.name(), value(), old.residue()));
    }
    return new Op(type, inputs, outputs, attributes, op.isTarget(), op.residue());
  }

  private Slot slot(Slot slot) {
    return new Slot(
        slot.name(),
        slot.arguments().isEmpty()
            ? ImmutableList.of(name())
            : choices.edit(slot.arguments(), old -> name()),
        slot.residue());
  }

  private Value value() {
    return switch (choices.below(10)) {
      case 1 -> Value.of(number().longValue());
      case 2 ->
          Value.of(choices.of(List.of(0f, -1f, Float.NaN, Float.POSITIVE_INFINITY)).floatValue());
      case 3 -> Value.of(choices.flag());
      case 4 -> Value.of(choices.of(TEXTS));
      case 5 -> Value.longs(Collections.nCopies(choices.below(3), number()));
      case 6 -> Value.texts(Stream.generate(this::name).limit(choices.below(4)).toList());
      case 7 -> new Value.BlockRef(blockIndex());
      case 8 -> new Value.VarRef(name());
      default -> Value.of(number().intValue());
    };
  }

  private String name() {
    List<Var> vars = program.root().vars();
    return vars.isEmpty() || choices.below(16) == 1 ? Var.EMPTY : choices.of(vars).name();
  }

  private Long number() {
    return choices.of(NUMBERS);
  }

  private int blockIndex() {
    return choices.below(program.blocks().size() + 2) - 1;
  }
}
