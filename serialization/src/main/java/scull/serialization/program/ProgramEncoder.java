package scull.serialization.program;

import com.google.common.collect.ImmutableList;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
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

  /** A program is held in pieces, so that a large one is never in memory twice. */
  private static final int PIECE_BYTES = 1 << 17;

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
  private final WireWriter out = new WireWriter(USUAL_BYTES_PER_OP);

  private ProgramEncoder() {}

  static ByteString encode(Program program) {
    return new ProgramEncoder().program(program);
  }

  static ProgramDesc message(Program program) {
    try {
      return ProgramDesc.parseFrom(encode(program));
    } catch (InvalidProtocolBufferException e) {
      throw new UncheckedIOException(e);
    }
  }

  private ByteString program(Program program) {
    List<ByteString> pieces = new ArrayList<>();
    for (Block block : program.blocks()) {
      ByteString body = block(block);
      out.header(ProgramDesc.BLOCKS_FIELD_NUMBER, body.size());
      pieces.add(out.take());
      pieces.add(body);
    }
    ProgramDesc.Builder rest = Residues.restore(program.residue(), ProgramDesc.newBuilder());
    if (program.version().isPresent()) {
      rest.setVersion(rest.getVersion().toBuilder().setVersion(program.version().getAsLong()));
    }
    if (!ProgramDecoder.opVersions(rest.getOpVersionMap(), strings).equals(program.opVersions())) {
      rest.setOpVersionMap(opVersions(program.opVersions(), strings));
    }
    pieces.add(rest.build().toByteString());
    return ByteString.copyFrom(pieces);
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

  private ByteString block(Block block) {
    List<ByteString> pieces = new ArrayList<>();
    out.number(BlockDesc.IDX_FIELD_NUMBER, block.index());
    out.number(BlockDesc.PARENT_IDX_FIELD_NUMBER, block.parent());
    for (Var variable : block.vars()) {
      variable(variable);
      cutIfLong(pieces);
    }
    for (Op op : block.ops()) {
      op(op);
      cutIfLong(pieces);
    }
    if (block.declaredForwardBlock().isPresent()) {
      out.number(BlockDesc.FORWARD_BLOCK_IDX_FIELD_NUMBER, block.forwardBlock());
    }
    pieces.add(out.take());
    return Residues.under(
        block.residue(), ByteString.copyFrom(pieces), BlockDesc.getDefaultInstance());
  }

  private void cutIfLong(List<ByteString> pieces) {
    if (out.size() > PIECE_BYTES) {
      pieces.add(out.take());
    }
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
      known = run.take().toByteArray();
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
    if (!out.ascii(field, text)) {
      out.bytes(field, strings.encode(text).toByteArray());
    }
  }
}
