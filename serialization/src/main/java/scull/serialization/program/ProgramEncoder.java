package scull.serialization.program;

import com.google.common.collect.ImmutableList;
import com.google.protobuf.InvalidProtocolBufferException;
import java.io.UncheckedIOException;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import scull.ir.Attribute;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Slot;
import scull.ir.Var;
import scull.ir.VarType;
import scull.serialization.proto.FrameworkProto.BlockDesc;
import scull.serialization.proto.FrameworkProto.OpDesc;
import scull.serialization.proto.FrameworkProto.OpVersion;
import scull.serialization.proto.FrameworkProto.OpVersionMap;
import scull.serialization.proto.FrameworkProto.ProgramDesc;
import scull.serialization.proto.FrameworkProto.VarDesc;

/**
 * Turns the IR into a saved program. What ops and variables share is encoded once.
 *
 * <p>An irregular variable type or op version map lies whole in its owner's residue. That copy is
 * written only while it still reads as what the IR says, so an edit always wins.
 */
final class ProgramEncoder {
  private static final int USUAL_BYTES_PER_OP = 600;
  private static final int MOST_OPS_FORESEEN = 1 << 15;

  /** A declaration's fields after its name. */
  private static final class Declared {
    final Var like;
    final byte[] fields;

    Declared(Var like, byte[] fields) {
      this.like = like;
      this.fields = fields;
    }
  }

  private final WireStrings strings = new WireStrings();
  private final AttributeEncoder attributeEncoder = new AttributeEncoder(strings);
  private final IdentityHashMap<Attribute, byte[]> attributes = new IdentityHashMap<>();
  private final IdentityHashMap<ImmutableList<Attribute>, byte[]> attributeRuns =
      new IdentityHashMap<>();
  private final IdentityHashMap<VarType, Declared> declarations = new IdentityHashMap<>();
  private final WireWriter out;

  private ProgramEncoder(Program program) {
    int ops = 1;
    for (Block block : program.blocks()) {
      ops += block.ops().size();
    }
    this.out = new WireWriter(Math.min(ops, MOST_OPS_FORESEEN) * USUAL_BYTES_PER_OP);
  }

  static byte[] encode(Program program) {
    return new ProgramEncoder(program).program(program);
  }

  static ProgramDesc message(Program program) {
    try {
      return ProgramDesc.parseFrom(encode(program));
    } catch (InvalidProtocolBufferException e) {
      throw new UncheckedIOException(e);
    }
  }

  private byte[] program(Program program) {
    for (Block block : program.blocks()) {
      block(block);
    }
    ProgramDesc.Builder rest = Residues.restore(program.residue(), ProgramDesc.newBuilder());
    if (program.version().isPresent()) {
      rest.setVersion(rest.getVersion().toBuilder().setVersion(program.version().getAsLong()));
    }
    if (!ProgramDecoder.opVersions(rest.getOpVersionMap(), strings).equals(program.opVersions())) {
      rest.setOpVersionMap(opVersions(program.opVersions(), strings));
    }
    out.fields(rest.build().toByteArray());
    return out.toByteArray();
  }

  static OpVersionMap opVersions(List<Program.OpVersion> versions, WireStrings strings) {
    OpVersionMap.Builder saved = OpVersionMap.newBuilder();
    for (Program.OpVersion each : versions) {
      saved.addPair(
          OpVersionMap.OpVersionPair.newBuilder()
              .setOpName(strings.encode(each.opType()))
              .setOpVersion(OpVersion.newBuilder().setVersion(each.version())));
    }
    return saved.build();
  }

  private void block(Block block) {
    int mark = out.open(ProgramDesc.BLOCKS_FIELD_NUMBER);
    out.number(BlockDesc.IDX_FIELD_NUMBER, block.index());
    out.number(BlockDesc.PARENT_IDX_FIELD_NUMBER, block.parent());
    for (Var variable : block.vars()) {
      variable(variable);
    }
    for (Op op : block.ops()) {
      op(op);
    }
    if (block.declaredForwardBlock().isPresent()) {
      out.number(BlockDesc.FORWARD_BLOCK_IDX_FIELD_NUMBER, block.forwardBlock());
    }
    out.close(mark, block.residue(), BlockDesc.getDefaultInstance());
  }

  private void variable(Var variable) {
    Declared known = declarations.get(variable.type());
    if (known == null
        || !known.like.flags().equals(variable.flags())
        || !known.like.attributes().equals(variable.attributes())
        || !known.like.residue().equals(variable.residue())) {
      known = new Declared(variable, withoutName(variable).toByteArray());
      declarations.put(variable.type(), known);
    }
    int mark = out.open(BlockDesc.VARS_FIELD_NUMBER);
    text(VarDesc.NAME_FIELD_NUMBER, variable.name());
    out.fields(known.fields);
    out.close(mark);
  }

  private VarDesc withoutName(Var variable) {
    VarDesc.Builder saved = Residues.restore(variable.residue(), VarDesc.newBuilder()).clearName();
    if (variable.type().kind() != VarType.Kind.UNRECOGNIZED
        && !(saved.hasType() && sameOnTheWire(VarTypeDecoder.decode(saved.getType()), variable))) {
      saved.setType(VarTypeEncoder.encode(variable.type()));
    }
    for (Map.Entry<Var.Flag, Boolean> flag : variable.flags().entrySet()) {
      switch (flag.getKey()) {
        case PERSISTABLE -> saved.setPersistable(flag.getValue());
        case FEED -> saved.setNeedCheckFeed(flag.getValue());
        case PARAMETER -> saved.setIsParameter(flag.getValue());
        case STOP_GRADIENT -> saved.setStopGradient(flag.getValue());
      }
    }
    for (Attribute attribute : variable.attributes()) {
      saved.addAttrs(attributeEncoder.ofVar(variable.name(), attribute));
    }
    return saved.build();
  }

  private static boolean sameOnTheWire(VarType kept, Var variable) {
    return kept.kind() == variable.type().kind()
        && VarTypeEncoder.encode(kept).equals(VarTypeEncoder.encode(variable.type()));
  }

  private void op(Op op) {
    int mark = out.open(BlockDesc.OPS_FIELD_NUMBER);
    slots(OpDesc.INPUTS_FIELD_NUMBER, op.inputs());
    slots(OpDesc.OUTPUTS_FIELD_NUMBER, op.outputs());
    text(OpDesc.TYPE_FIELD_NUMBER, op.type());
    out.fields(attributes(op.attributes()));
    if (op.isTarget().isPresent()) {
      out.number(OpDesc.IS_TARGET_FIELD_NUMBER, op.isTarget().get() ? 1 : 0);
    }
    out.close(mark, op.residue(), OpDesc.getDefaultInstance());
  }

  private byte[] attributes(ImmutableList<Attribute> list) {
    byte[] known = attributeRuns.get(list);
    if (known == null) {
      WireWriter run = new WireWriter(USUAL_BYTES_PER_OP);
      for (Attribute attribute : list) {
        byte[] encoded = attributes.get(attribute);
        if (encoded == null) {
          encoded = attributeEncoder.ofOp(attribute).toByteArray();
          attributes.put(attribute, encoded);
        }
        run.bytes(OpDesc.ATTRS_FIELD_NUMBER, encoded);
      }
      known = run.toByteArray();
      attributeRuns.put(list, known);
    }
    return known;
  }

  private void slots(int field, ImmutableList<Slot> slots) {
    for (int index = 0, count = slots.size(); index < count; index++) {
      Slot slot = slots.get(index);
      int mark = out.open(field);
      text(OpDesc.Var.PARAMETER_FIELD_NUMBER, slot.name());
      for (int i = 0, size = slot.arguments().size(); i < size; i++) {
        text(OpDesc.Var.ARGUMENTS_FIELD_NUMBER, slot.arguments().get(i));
      }
      out.close(mark, slot.residue(), OpDesc.Var.getDefaultInstance());
    }
  }

  private void text(int field, String text) {
    out.bytes(field, strings.bytes(text));
  }
}
