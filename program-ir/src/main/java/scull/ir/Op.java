package scull.ir;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.base.MoreObjects;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.errorprone.annotations.concurrent.LazyInit;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * One operation. It is a value like a record, but remembers what it reads and writes, since every
 * analysis of every version of a program asks.
 */
public final class Op {
  public static final String DEVICE = "op_device";
  public static final String CALL_STACK = "op_callstack";

  /** Pairs of a parameter and its gradient. */
  public static final String ROLE_VARS = "op_role_var";

  private final String type;
  private final ImmutableList<Slot> inputs;
  private final ImmutableList<Slot> outputs;
  private final ImmutableList<Attribute> attributes;
  private final Optional<Boolean> isTarget;
  private final Residue residue;
  @LazyInit private @Nullable Mentions mentions;
  @LazyInit private @Nullable OpRole role;

  /**
   * @param attributes in saved order; a name may occur twice, and then the last one counts
   * @param isTarget Paddle's {@code is_target} mark, where it is stated
   */
  public Op(
      String type,
      ImmutableList<Slot> inputs,
      ImmutableList<Slot> outputs,
      ImmutableList<Attribute> attributes,
      Optional<Boolean> isTarget,
      Residue residue) {
    this.type = type;
    this.inputs = inputs;
    this.outputs = outputs;
    this.attributes = attributes;
    this.isTarget = isTarget;
    this.residue = residue;
  }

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

  public String type() {
    return type;
  }

  public ImmutableList<Slot> inputs() {
    return inputs;
  }

  public ImmutableList<Slot> outputs() {
    return outputs;
  }

  public ImmutableList<Attribute> attributes() {
    return attributes;
  }

  public Optional<Boolean> isTarget() {
    return isTarget;
  }

  public Residue residue() {
    return residue;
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
    return Mentions.names(inputs, referringAttributes());
  }

  public List<String> outputNames() {
    return Mentions.names(outputs, List.of());
  }

  /** The blocks that this op runs. */
  public List<Integer> subBlocks() {
    return new ArrayList<>(mentions().blocks());
  }

  /** The attributes that name variables in place of constants. */
  public ImmutableList<Attribute> referringAttributes() {
    return mentions().referring();
  }

  /** Each of {@link #inputNames} once. */
  public ImmutableSet<String> distinctInputs() {
    return mentions().distinctInputs();
  }

  /** Each of {@link #outputNames} once. */
  public ImmutableSet<String> distinctOutputs() {
    return mentions().distinctOutputs();
  }

  private Mentions mentions() {
    Mentions known = mentions;
    if (known == null) {
      known = Mentions.of(inputs, outputs, attributes);
      mentions = known;
    }
    return known;
  }

  public Optional<Value> attribute(String name) {
    return Optional.ofNullable(find(name));
  }

  private @Nullable Value find(String name) {
    int hash = name.hashCode();
    for (int i = attributes.size() - 1; i >= 0; i--) {
      Attribute attribute = attributes.get(i);
      if (attribute.name().hashCode() == hash && attribute.name().equals(name)) {
        return attribute.value();
      }
    }
    return null;
  }

  /** A boolean attribute; false if it is absent. */
  public boolean flag(String name) {
    Value value = find(name);
    return value instanceof Value.Bool flag
        ? flag.value()
        : value != null && value.asLong().orElse(0) != 0;
  }

  public long integer(String name, long fallback) {
    Value value = find(name);
    return value == null ? fallback : value.asLong().orElse(fallback);
  }

  public double number(String name, double fallback) {
    Value value = find(name);
    return value == null ? fallback : value.asDouble().orElse(fallback);
  }

  /** A string attribute; empty if it is absent. */
  public String text(String name) {
    return find(name) instanceof Value.Text text ? text.value() : "";
  }

  public ImmutableList<String> texts(String name) {
    return find(name) instanceof Value.Texts texts ? texts.values() : ImmutableList.of();
  }

  public ImmutableList<Long> integers(String name) {
    return attribute(name).map(Value::asLongs).orElse(ImmutableList.of());
  }

  public OpRole role() {
    OpRole known = role;
    if (known == null) {
      known = OpRole.ofCode(integer(OpRole.ATTRIBUTE, 0));
      role = known;
    }
    return known;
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

  /** This op with a device label, unless the label is empty. */
  public Op onDevice(String label) {
    return label.isEmpty() ? this : with(DEVICE, Value.of(label));
  }

  /** This op with every variable in its input slots renamed. */
  public Op renameInputs(UnaryOperator<String> rename) {
    return new Op(type, renamed(inputs, rename), outputs, attributes, isTarget, residue);
  }

  public Op renameOutputs(UnaryOperator<String> rename) {
    return new Op(type, inputs, renamed(outputs, rename), attributes, isTarget, residue);
  }

  /** This op with new numbers for the blocks that it runs. */
  public Op renumberBlocks(IntUnaryOperator renumber) {
    Op result = this;
    for (Attribute attribute : attributes) {
      if (attribute.value() instanceof Value.BlockRef one) {
        result =
            result.with(attribute.name(), new Value.BlockRef(renumber.applyAsInt(one.index())));
      } else if (attribute.value() instanceof Value.BlockRefs many) {
        result =
            result.with(
                attribute.name(),
                new Value.BlockRefs(
                    many.indices().stream().map(renumber::applyAsInt).collect(toImmutableList())));
      }
    }
    return result;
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

  private static ImmutableList<String> arguments(ImmutableList<Slot> slots, String name) {
    for (int i = 0, count = slots.size(); i < count; i++) {
      Slot slot = slots.get(i);
      if (slot.name().equals(name)) {
        return slot.arguments();
      }
    }
    return ImmutableList.of();
  }

  private static Optional<String> first(ImmutableList<String> arguments) {
    return arguments.isEmpty() || arguments.get(0).equals(Var.EMPTY)
        ? Optional.empty()
        : Optional.of(arguments.get(0));
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other == this
        || (other instanceof Op op
            && type.equals(op.type)
            && outputs.equals(op.outputs)
            && inputs.equals(op.inputs)
            && attributes.equals(op.attributes)
            && isTarget.equals(op.isTarget)
            && residue.equals(op.residue));
  }

  @Override
  public int hashCode() {
    return Objects.hash(type, inputs, outputs, attributes, isTarget, residue);
  }

  @Override
  public String toString() {
    return MoreObjects.toStringHelper(this)
        .add("type", type)
        .add("inputs", inputs)
        .add("outputs", outputs)
        .add("attributes", attributes)
        .add("isTarget", isTarget)
        .add("residue", residue)
        .toString();
  }
}
