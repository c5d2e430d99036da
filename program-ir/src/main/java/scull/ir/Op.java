package scull.ir;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * One operation.
 *
 * @param attributes in saved order; a name may occur twice, and then the last one counts
 * @param isTarget Paddle's {@code is_target} mark, where it is stated
 */
public record Op(
    String type,
    ImmutableList<Slot> inputs,
    ImmutableList<Slot> outputs,
    ImmutableList<Attribute> attributes,
    Optional<Boolean> isTarget,
    Residue residue) {
  public static final String DEVICE = "op_device";
  public static final String CALL_STACK = "op_callstack";

  /** Pairs of a parameter and its gradient. */
  public static final String ROLE_VARS = "op_role_var";

  /** An op with no slots or attributes, to be filled by the {@code with} methods. */
  public static Op of(String type) {
    return new Op(
        type,
        ImmutableList.of(),
        ImmutableList.of(),
        ImmutableList.of(),
        Optional.empty(),
        Residue.NONE);
  }

  public ImmutableList<String> input(String slot) {
    return arguments(inputs, slot);
  }

  public ImmutableList<String> output(String slot) {
    return arguments(outputs, slot);
  }

  public Optional<String> firstInput(String slot) {
    return first(input(slot));
  }

  public Optional<String> firstOutput(String slot) {
    return first(output(slot));
  }

  /** The variables in the input slots and those that attributes name, in order. */
  public List<String> inputNames() {
    List<String> names = names(inputs);
    for (Attribute attribute : attributes) {
      if (attribute.value() instanceof Value.VarRef reference) {
        names.add(reference.name());
      } else if (attribute.value() instanceof Value.VarRefs references) {
        names.addAll(references.names());
      }
    }
    return names;
  }

  public List<String> outputNames() {
    return names(outputs);
  }

  /** The blocks that this op runs. */
  public List<Integer> subBlocks() {
    List<Integer> indices = new ArrayList<>(0);
    for (Attribute attribute : attributes) {
      if (attribute.value() instanceof Value.BlockRef reference) {
        indices.add(reference.index());
      } else if (attribute.value() instanceof Value.BlockRefs references) {
        indices.addAll(references.indices());
      }
    }
    return indices;
  }

  public Optional<Value> attribute(String name) {
    for (int i = attributes.size() - 1; i >= 0; i--) {
      if (attributes.get(i).name().equals(name)) {
        return Optional.of(attributes.get(i).value());
      }
    }
    return Optional.empty();
  }

  /** A boolean attribute; false if it is absent. */
  public boolean flag(String name) {
    return attribute(name)
        .map(v -> v instanceof Value.Bool b ? b.value() : v.asLong().orElse(0) != 0)
        .orElse(false);
  }

  public long integer(String name, long fallback) {
    return attribute(name).map(value -> value.asLong().orElse(fallback)).orElse(fallback);
  }

  public double number(String name, double fallback) {
    return attribute(name).map(value -> value.asDouble().orElse(fallback)).orElse(fallback);
  }

  /** A string attribute; empty if it is absent. */
  public String text(String name) {
    return attribute(name).orElse(null) instanceof Value.Text text ? text.value() : "";
  }

  public ImmutableList<String> texts(String name) {
    return attribute(name).orElse(null) instanceof Value.Texts texts
        ? texts.values()
        : ImmutableList.of();
  }

  public ImmutableList<Long> integers(String name) {
    return attribute(name).map(Value::asLongs).orElse(ImmutableList.of());
  }

  public OpRole role() {
    return OpRole.ofCode(integer(OpRole.ATTRIBUTE, 0));
  }

  /** The device label, such as {@code gpu:0}; empty if the op has none. */
  public String device() {
    return text(DEVICE);
  }

  public Op withInput(String slot, String... arguments) {
    return withInput(slot, List.of(arguments));
  }

  public Op withInput(String slot, List<String> arguments) {
    return new Op(
        type,
        put(inputs, Slot.of(slot, arguments), Slot::name),
        outputs,
        attributes,
        isTarget,
        residue);
  }

  public Op withOutput(String slot, String... arguments) {
    return withOutput(slot, List.of(arguments));
  }

  public Op withOutput(String slot, List<String> arguments) {
    return new Op(
        type,
        inputs,
        put(outputs, Slot.of(slot, arguments), Slot::name),
        attributes,
        isTarget,
        residue);
  }

  public Op with(String name, Value value) {
    return new Op(
        type,
        inputs,
        outputs,
        put(attributes, Attribute.of(name, value), Attribute::name),
        isTarget,
        residue);
  }

  public Op withRole(OpRole role) {
    return with(OpRole.ATTRIBUTE, Value.of(role.code()));
  }

  /** This op with every variable in its input slots renamed. */
  public Op renameInputs(UnaryOperator<String> rename) {
    return new Op(type, renamed(inputs, rename), outputs, attributes, isTarget, residue);
  }

  public Op renameOutputs(UnaryOperator<String> rename) {
    return new Op(type, inputs, renamed(outputs, rename), attributes, isTarget, residue);
  }

  private static ImmutableList<Slot> renamed(List<Slot> slots, UnaryOperator<String> rename) {
    return slots.stream()
        .map(
            slot ->
                new Slot(
                    slot.name(),
                    slot.arguments().stream().map(rename).collect(toImmutableList()),
                    slot.residue()))
        .collect(toImmutableList());
  }

  private static <T> ImmutableList<T> put(List<T> items, T item, Function<T, String> name) {
    ImmutableList.Builder<T> result = ImmutableList.builderWithExpectedSize(items.size() + 1);
    boolean replaced = false;
    for (T existing : items) {
      boolean same = name.apply(existing).equals(name.apply(item));
      result.add(same ? item : existing);
      replaced |= same;
    }
    return (replaced ? result : result.add(item)).build();
  }

  private static ImmutableList<String> arguments(List<Slot> slots, String name) {
    for (Slot slot : slots) {
      if (slot.name().equals(name)) {
        return slot.arguments();
      }
    }
    return ImmutableList.of();
  }

  private static Optional<String> first(List<String> arguments) {
    return arguments.isEmpty() || arguments.get(0).equals(Var.EMPTY)
        ? Optional.empty()
        : Optional.of(arguments.get(0));
  }

  private static List<String> names(List<Slot> slots) {
    List<String> names = new ArrayList<>();
    for (Slot slot : slots) {
      for (String argument : slot.arguments()) {
        if (!argument.equals(Var.EMPTY)) {
          names.add(argument);
        }
      }
    }
    return names;
  }
}
