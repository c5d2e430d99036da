package scull.serialization.program;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Maps;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import scull.ir.Attribute;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Slot;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.serialization.proto.FrameworkProto.BlockDesc;
import scull.serialization.proto.FrameworkProto.OpDesc;
import scull.serialization.proto.FrameworkProto.OpVersionMap;
import scull.serialization.proto.FrameworkProto.ProgramDesc;
import scull.serialization.proto.FrameworkProto.VarDesc;
import scull.serialization.proto.FrameworkProto.Version;

/** Turns a saved program into the IR, such that {@link ProgramEncoder} gives an equal message. */
final class ProgramDecoder {
  private static final DiagnosticType INCOMPLETE =
      DiagnosticType.error(
          "incomplete-program",
          "%s is not a program that Paddle can load: %s",
          "check that it is a ProgramDesc, and save it again with"
              + " program.desc.serialize_to_string()");

  private final WireStrings strings = new WireStrings();
  private final AttributeDecoder attributes = new AttributeDecoder(strings);
  private final String source;

  private ProgramDecoder(String source) {
    this.source = source;
  }

  static Program decode(ProgramDesc saved, String source) {
    return new ProgramDecoder(source).program(saved);
  }

  private Program program(ProgramDesc saved) {
    ImmutableList.Builder<Block> blocks = ImmutableList.builder();
    for (BlockDesc block : saved.getBlocksList()) {
      blocks.add(block(block));
    }
    ProgramDesc.Builder rest = saved.toBuilder().clearBlocks();
    OptionalLong version = OptionalLong.empty();
    if (saved.getVersion().hasVersion()) {
      version = OptionalLong.of(saved.getVersion().getVersion());
      Version unknown = saved.getVersion().toBuilder().clearVersion().build();
      if (unknown.getSerializedSize() == 0) {
        rest.clearVersion();
      } else {
        rest.setVersion(unknown);
      }
    }
    ImmutableList<Program.OpVersion> opVersions = opVersions(saved.getOpVersionMap(), strings);
    if (!opVersions.isEmpty()
        && ProgramEncoder.opVersions(opVersions, strings).equals(saved.getOpVersionMap())) {
      rest.clearOpVersionMap();
    }
    return new Program(blocks.build(), version, opVersions, Residues.of(rest.build()));
  }

  static ImmutableList<Program.OpVersion> opVersions(OpVersionMap saved, WireStrings strings) {
    ImmutableList.Builder<Program.OpVersion> versions = ImmutableList.builder();
    for (OpVersionMap.OpVersionPair pair : saved.getPairList()) {
      versions.add(
          new Program.OpVersion(
              strings.decode(pair.getOpName()), pair.getOpVersion().getVersion()));
    }
    return versions.build();
  }

  private Block block(BlockDesc saved) {
    need(saved.hasIdx(), "a block has no idx");
    need(saved.hasParentIdx(), "a block has no parent_idx");
    ImmutableList.Builder<Var> vars = ImmutableList.builderWithExpectedSize(saved.getVarsCount());
    for (VarDesc variable : saved.getVarsList()) {
      vars.add(variable(variable));
    }
    ImmutableList.Builder<Op> ops = ImmutableList.builderWithExpectedSize(saved.getOpsCount());
    for (OpDesc op : saved.getOpsList()) {
      ops.add(op(op));
    }
    return new Block(
        saved.getIdx(),
        saved.getParentIdx(),
        saved.hasForwardBlockIdx()
            ? OptionalInt.of(saved.getForwardBlockIdx())
            : OptionalInt.empty(),
        vars.build(),
        ops.build(),
        Residues.of(saved.getUnknownFields()));
  }

  private Var variable(VarDesc saved) {
    need(saved.hasName(), "a variable has no name");
    ImmutableList.Builder<Attribute> list =
        ImmutableList.builderWithExpectedSize(saved.getAttrsCount());
    for (VarDesc.Attr attr : saved.getAttrsList()) {
      need(attr.hasName(), "an attribute has no name");
      list.add(attributes.decode(attr));
    }
    VarType type = VarTypeDecoder.decode(saved.getType());
    VarDesc.Builder rest = VarDesc.newBuilder().setUnknownFields(saved.getUnknownFields());
    if (saved.hasType()
        && (type.kind() == VarType.Kind.UNRECOGNIZED
            || !VarTypeEncoder.encode(type).equals(saved.getType()))) {
      rest.setType(saved.getType());
    }
    return new Var(
        strings.decode(saved.getName()),
        type,
        Maps.immutableEnumMap(flags(saved)),
        list.build(),
        Residues.of(rest.build()));
  }

  private static Map<Var.Flag, Boolean> flags(VarDesc saved) {
    Map<Var.Flag, Boolean> flags = new EnumMap<>(Var.Flag.class);
    if (saved.hasPersistable()) {
      flags.put(Var.Flag.PERSISTABLE, saved.getPersistable());
    }
    if (saved.hasNeedCheckFeed()) {
      flags.put(Var.Flag.FEED, saved.getNeedCheckFeed());
    }
    if (saved.hasIsParameter()) {
      flags.put(Var.Flag.PARAMETER, saved.getIsParameter());
    }
    if (saved.hasStopGradient()) {
      flags.put(Var.Flag.STOP_GRADIENT, saved.getStopGradient());
    }
    return flags;
  }

  private Op op(OpDesc saved) {
    need(saved.hasType(), "an op has no type");
    ImmutableList.Builder<Attribute> list =
        ImmutableList.builderWithExpectedSize(saved.getAttrsCount());
    for (OpDesc.Attr attr : saved.getAttrsList()) {
      need(attr.hasName(), "an attribute has no name");
      list.add(attributes.decode(attr));
    }
    return new Op(
        strings.decode(saved.getType()),
        slots(saved.getInputsList()),
        slots(saved.getOutputsList()),
        list.build(),
        saved.hasIsTarget() ? Optional.of(saved.getIsTarget()) : Optional.empty(),
        Residues.of(saved.getUnknownFields()));
  }

  private ImmutableList<Slot> slots(List<OpDesc.Var> saved) {
    ImmutableList.Builder<Slot> slots = ImmutableList.builderWithExpectedSize(saved.size());
    for (OpDesc.Var slot : saved) {
      need(slot.hasParameter(), "an op's input or output has no name");
      slots.add(
          new Slot(
              strings.decode(slot.getParameter()),
              strings.decode(slot.getArgumentsList()),
              Residues.of(slot.getUnknownFields())));
    }
    return slots.build();
  }

  private void need(boolean present, String problem) {
    if (!present) {
      throw new UsageException(INCOMPLETE.with(source, problem));
    }
  }
}
