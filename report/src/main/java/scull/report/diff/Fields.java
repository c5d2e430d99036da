package scull.report.diff;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.util.stream.Collectors.joining;

import com.google.common.base.Ascii;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.ImmutableSortedMap;
import com.google.common.collect.Sets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeSet;
import java.util.stream.Stream;
import scull.ir.Attribute;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Residue;
import scull.ir.Slot;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.text.TextForm;

/** What an op, a variable or a program means, as named values in an order of their own. */
record Fields(ImmutableSortedMap<String, Object> values) {
  /** These say where in the user's code an op came from, not what it does. */
  private static final ImmutableSet<String> PROVENANCE =
      ImmutableSet.of(Op.CALL_STACK, "op_namescope");

  static Fields of(Op op) {
    Map<String, Object> values = new HashMap<>();
    values.put("type", op.type());
    addSlots("input ", op.inputs(), values);
    addSlots("output ", op.outputs(), values);
    addAttributes(op.attributes(), values);
    op.isTarget().filter(target -> target).ifPresent(target -> values.put("is_target", true));
    addResidue("", op.residue(), values);
    return new Fields(ImmutableSortedMap.copyOf(values));
  }

  static Fields of(Var variable) {
    Map<String, Object> values = new HashMap<>();
    values.put("type", type(variable.type()));
    Arrays.stream(Var.Flag.values())
        .filter(variable::is)
        .forEach(flag -> values.put(Ascii.toLowerCase(flag.name()), true));
    addAttributes(variable.attributes(), values);
    addResidue("", variable.residue(), values);
    return new Fields(ImmutableSortedMap.copyOf(values));
  }

  static Fields of(Program program) {
    Map<String, Object> values = new HashMap<>();
    values.put("Paddle version", program.version().orElse(0));
    program.opVersions().forEach(op -> values.put("version of " + op.opType(), op.version()));
    addResidue("", program.residue(), values);
    return new Fields(ImmutableSortedMap.copyOf(values));
  }

  /** A map's own hash is a sum, which many ops of one program would share. */
  List<Object> key() {
    return List.of(values.keySet().asList(), values.values().asList());
  }

  ImmutableList<Change.Field> against(Fields after) {
    return new TreeSet<>(Sets.union(values.keySet(), after.values.keySet()))
        .stream()
            .filter(name -> !Objects.equals(values.get(name), after.values.get(name)))
            .map(name -> new Change.Field(name, shown(name), after.shown(name)))
            .collect(toImmutableList());
  }

  static String type(VarType type) {
    return Stream.of(
            type.kind() == VarType.Kind.LOD_TENSOR ? "" : Ascii.toLowerCase(type.kind().name()),
            type.tensors().stream()
                .map(
                    t ->
                        t.dataType().label()
                            + t.shape()
                            + (t.lodLevel() == 0 ? "" : " lod " + t.lodLevel()))
                .collect(joining(", ")),
            type.elements().stream().map(DataType::label).collect(joining(", ")))
        .filter(part -> !part.isEmpty())
        .collect(joining(" "));
  }

  private Optional<String> shown(String name) {
    return Optional.ofNullable(values.get(name))
        .map(value -> value instanceof Value constant ? printed(constant) : value.toString());
  }

  /** The text form's spelling, which tells 1 from 1L and from 1.0. */
  private static String printed(Value value) {
    String op = TextForm.print(Op.of("op").with("value", value));
    return op.substring(op.indexOf(": ") + 2, op.length() - 1);
  }

  private static void addSlots(String direction, List<Slot> slots, Map<String, Object> values) {
    for (Slot slot : slots) {
      values.put(direction + slot.name(), slot.arguments());
      addResidue(" of " + direction + slot.name(), slot.residue(), values);
    }
  }

  private static void addAttributes(List<Attribute> attributes, Map<String, Object> values) {
    for (Attribute attribute : attributes) {
      if (!PROVENANCE.contains(attribute.name())) {
        String name = "attribute " + attribute.name();
        // A body counts by its content, whatever its number.
        values.put(
            name, attribute.value() instanceof Value.BlockRef ? "a block" : attribute.value());
        addResidue(" of " + name, attribute.residue(), values);
      }
    }
  }

  private static void addResidue(String owner, Residue residue, Map<String, Object> values) {
    if (!residue.isEmpty()) {
      values.put("unknown fields" + owner, residue.base64());
    }
  }
}
