package scull.serialization.program;

import com.google.common.base.Strings;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.common.collect.Maps;
import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;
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

/**
 * Turns a saved program into the IR, such that {@link ProgramEncoder} gives an equal message.
 *
 * <p>Nine tenths of a program are the same few attributes and variable types over and over. Each
 * distinct run of such bytes is parsed once, and its result is shared.
 */
final class ProgramDecoder {
  private static final DiagnosticType INCOMPLETE =
      DiagnosticType.error(
          "incomplete-program",
          "%s is not a program that Paddle can load: %s",
          "check that it is a ProgramDesc, and save it again with"
              + " program.desc.serialize_to_string()");

  private final WireStrings strings = new WireStrings();
  private final AttributeDecoder attributeDecoder = new AttributeDecoder(strings);
  private final Map<Span, String> names = new HashMap<>();
  private final Map<Span, Attribute> attributes = new HashMap<>();
  private final Map<Span, ImmutableList<Attribute>> attributeRuns = new HashMap<>();
  private final Map<Span, Var> declaredAlike = new HashMap<>();
  private final String source;
  private @Nullable String lack;

  private ProgramDecoder(String source) {
    this.source = source;
  }

  /**
   * @throws IOException if the bytes are no protobuf message
   */
  static Program decode(byte[] saved, String source) throws IOException {
    return new ProgramDecoder(source).program(new WireReader(saved, 0, saved.length));
  }

  private Program program(WireReader in) throws IOException {
    ImmutableList.Builder<Block> blocks = ImmutableList.builder();
    while (in.next()) {
      if (in.isBytes(ProgramDesc.BLOCKS_FIELD_NUMBER)) {
        blocks.add(block(in.message()));
      } else {
        in.keepAsUnknown();
      }
    }
    ProgramDesc saved = ProgramDesc.parseFrom(in.unknownFields().bytes());
    // Only now, since damage further on says more about the file.
    if (lack != null) {
      throw new UsageException(INCOMPLETE.with(source, lack));
    }
    ProgramDesc.Builder rest = saved.toBuilder();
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

  private Block block(WireReader in) throws IOException {
    OptionalInt index = OptionalInt.empty();
    OptionalInt parent = OptionalInt.empty();
    OptionalInt forward = OptionalInt.empty();
    ImmutableList.Builder<Var> vars = ImmutableList.builder();
    ImmutableList.Builder<Op> ops = ImmutableList.builder();
    while (in.next()) {
      if (in.isBytes(BlockDesc.VARS_FIELD_NUMBER)) {
        vars.add(variable(in.message()));
      } else if (in.isBytes(BlockDesc.OPS_FIELD_NUMBER)) {
        ops.add(op(in.message()));
      } else if (in.isNumber(BlockDesc.IDX_FIELD_NUMBER)) {
        index = OptionalInt.of(in.int32());
      } else if (in.isNumber(BlockDesc.PARENT_IDX_FIELD_NUMBER)) {
        parent = OptionalInt.of(in.int32());
      } else if (in.isNumber(BlockDesc.FORWARD_BLOCK_IDX_FIELD_NUMBER)) {
        forward = OptionalInt.of(in.int32());
      } else {
        in.keepAsUnknown();
      }
    }
    need(index.isPresent(), "a block has no idx");
    need(parent.isPresent(), "a block has no parent_idx");
    return new Block(
        index.orElse(0), parent.orElse(0), forward, vars.build(), ops.build(), in.unknownFields());
  }

  private Var variable(WireReader in) throws IOException {
    if (in.next() && in.isBytes(VarDesc.NAME_FIELD_NUMBER)) {
      String name = name(in.bytes());
      Span rest = in.rest();
      Var like = declaredAlike.get(rest);
      if (like == null) {
        VarDesc saved = VarDesc.parseFrom(rest.bytes());
        if (saved.hasName()) {
          return variable(saved);
        }
        like = variable(saved);
        declaredAlike.put(rest, like);
      }
      return new Var(name, like.type(), like.flags(), like.attributes(), like.residue());
    }
    VarDesc saved = VarDesc.parseFrom(in.whole().bytes());
    need(saved.hasName(), "a variable has no name");
    return variable(saved);
  }

  private Var variable(VarDesc saved) {
    ImmutableList.Builder<Attribute> list =
        ImmutableList.builderWithExpectedSize(saved.getAttrsCount());
    for (VarDesc.Attr attr : saved.getAttrsList()) {
      need(attr.hasName(), "an attribute has no name");
      list.add(attributeDecoder.decode(attr));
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

  private Op op(WireReader in) throws IOException {
    String type = null;
    List<Slot> inputs = new ArrayList<>(4);
    List<Slot> outputs = new ArrayList<>(2);
    List<ImmutableList<Attribute>> runs = new ArrayList<>(1);
    Optional<Boolean> isTarget = Optional.empty();
    while (in.next()) {
      if (in.isBytes(OpDesc.INPUTS_FIELD_NUMBER)) {
        inputs.add(slot(in.message()));
      } else if (in.isBytes(OpDesc.OUTPUTS_FIELD_NUMBER)) {
        outputs.add(slot(in.message()));
      } else if (in.isBytes(OpDesc.TYPE_FIELD_NUMBER)) {
        type = name(in.bytes());
      } else if (in.isBytes(OpDesc.ATTRS_FIELD_NUMBER)) {
        runs.add(attributes(in.run()));
      } else if (in.isNumber(OpDesc.IS_TARGET_FIELD_NUMBER)) {
        isTarget = Optional.of(in.bool());
      } else {
        in.keepAsUnknown();
      }
    }
    need(type != null, "an op has no type");
    return new Op(
        Strings.nullToEmpty(type),
        ImmutableList.copyOf(inputs),
        ImmutableList.copyOf(outputs),
        runs.size() == 1 ? runs.get(0) : ImmutableList.copyOf(Iterables.concat(runs)),
        isTarget,
        in.unknownFields());
  }

  private ImmutableList<Attribute> attributes(Span run) throws IOException {
    ImmutableList<Attribute> known = attributeRuns.get(run);
    if (known == null) {
      ImmutableList.Builder<Attribute> list = ImmutableList.builder();
      WireReader in = run.fields();
      while (in.next()) {
        list.add(attribute(in.bytes()));
      }
      known = list.build();
      attributeRuns.put(run, known);
    }
    return known;
  }

  private Attribute attribute(Span bytes) throws IOException {
    Attribute known = attributes.get(bytes);
    if (known == null) {
      OpDesc.Attr saved = OpDesc.Attr.parseFrom(bytes.bytes());
      need(saved.hasName(), "an attribute has no name");
      known = attributeDecoder.decode(saved);
      attributes.put(bytes, known);
    }
    return known;
  }

  private Slot slot(WireReader in) throws IOException {
    String name = null;
    List<String> arguments = new ArrayList<>(1);
    while (in.next()) {
      if (in.isBytes(OpDesc.Var.PARAMETER_FIELD_NUMBER)) {
        name = name(in.bytes());
      } else if (in.isBytes(OpDesc.Var.ARGUMENTS_FIELD_NUMBER)) {
        arguments.add(name(in.bytes()));
      } else {
        in.keepAsUnknown();
      }
    }
    need(name != null, "an op's input or output has no name");
    return new Slot(Strings.nullToEmpty(name), ImmutableList.copyOf(arguments), in.unknownFields());
  }

  private String name(Span bytes) {
    String known = names.get(bytes);
    if (known == null) {
      known = WireStrings.toText(bytes.bytes());
      names.put(bytes, known);
    }
    return known;
  }

  private void need(boolean present, String problem) {
    if (!present && lack == null) {
      lack = problem;
    }
  }
}
