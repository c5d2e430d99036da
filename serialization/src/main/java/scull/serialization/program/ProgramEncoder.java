package scull.serialization.program;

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
 * Turns the IR into a saved program.
 *
 * <p>An irregular variable type or op version map lies whole in its owner's residue. That copy is
 * written only while it still reads as what the IR says, so an edit always wins.
 */
final class ProgramEncoder {
  private final WireStrings strings = new WireStrings();
  private final AttributeEncoder attributes = new AttributeEncoder(strings);

  private ProgramEncoder() {}

  static ProgramDesc encode(Program program) {
    return new ProgramEncoder().program(program);
  }

  private ProgramDesc program(Program program) {
    ProgramDesc.Builder saved = Residues.restore(program.residue(), ProgramDesc.newBuilder());
    for (Block block : program.blocks()) {
      saved.addBlocks(block(block));
    }
    if (program.version().isPresent()) {
      saved.setVersion(saved.getVersion().toBuilder().setVersion(program.version().getAsLong()));
    }
    if (!ProgramDecoder.opVersions(saved.getOpVersionMap(), strings).equals(program.opVersions())) {
      saved.setOpVersionMap(opVersions(program.opVersions(), strings));
    }
    return saved.build();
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

  private BlockDesc block(Block block) {
    BlockDesc.Builder saved = Residues.restore(block.residue(), BlockDesc.newBuilder());
    saved.setIdx(block.index()).setParentIdx(block.parent());
    if (block.declaredForwardBlock().isPresent()) {
      saved.setForwardBlockIdx(block.forwardBlock());
    }
    for (Var variable : block.vars()) {
      saved.addVars(variable(variable));
    }
    for (Op op : block.ops()) {
      saved.addOps(op(op));
    }
    return saved.build();
  }

  private VarDesc variable(Var variable) {
    VarDesc.Builder saved = Residues.restore(variable.residue(), VarDesc.newBuilder());
    saved.setName(strings.encode(variable.name()));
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
      saved.addAttrs(attributes.ofVar(variable.name(), attribute));
    }
    return saved.build();
  }

  private static boolean sameOnTheWire(VarType kept, Var variable) {
    return kept.kind() == variable.type().kind()
        && VarTypeEncoder.encode(kept).equals(VarTypeEncoder.encode(variable.type()));
  }

  private OpDesc op(Op op) {
    OpDesc.Builder saved = Residues.restore(op.residue(), OpDesc.newBuilder());
    saved.setType(strings.encode(op.type()));
    for (Slot slot : op.inputs()) {
      saved.addInputs(slot(slot));
    }
    for (Slot slot : op.outputs()) {
      saved.addOutputs(slot(slot));
    }
    for (Attribute attribute : op.attributes()) {
      saved.addAttrs(attributes.ofOp(attribute));
    }
    if (op.isTarget().isPresent()) {
      saved.setIsTarget(op.isTarget().get());
    }
    return saved.build();
  }

  private OpDesc.Var slot(Slot slot) {
    return Residues.restore(slot.residue(), OpDesc.Var.newBuilder())
        .setParameter(strings.encode(slot.name()))
        .addAllArguments(strings.encode(slot.arguments()))
        .build();
  }
}
