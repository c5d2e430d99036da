package scull.pir.lower;

import com.google.common.collect.ImmutableList;
import com.google.common.primitives.Ints;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import scull.ir.Attribute;
import scull.ir.DataType;
import scull.ir.Slot;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.op.Slots;

/**
 * An op of the old kind that a rule is putting together. Paddle 2 checks each attribute's width, so
 * there is a method for each. Those copy the attributes that they name, where {@code alpha=slope}
 * means that PIR's {@code slope} is called {@code alpha} here.
 */
final class Call {
  private final Site site;
  private final String type;
  private final List<Slot> inputs = new ArrayList<>();
  private final List<Slot> outputs = new ArrayList<>();
  private final List<Attribute> attributes = new ArrayList<>();

  Call(Site site, String type) {
    this.site = site;
    this.type = type;
  }

  /** Fills these slots with the first operands. One that ends in {@code ?} may stay empty. */
  Call in(String... slots) {
    for (int position = 0; position < slots.length; position++) {
      List<String> names = site.all(position);
      if (!names.isEmpty()) {
        input(slots[position].replace("?", ""), names);
      } else if (!slots[position].endsWith("?")) {
        throw new Refusal("without an operand at position " + position);
      }
    }
    return this;
  }

  @CanIgnoreReturnValue
  Call input(String slot, String name) {
    return input(slot, List.of(name));
  }

  @CanIgnoreReturnValue
  Call input(String slot, List<String> names) {
    inputs.add(Slot.of(slot, names));
    return this;
  }

  @CanIgnoreReturnValue
  Call with(String attribute, Value value) {
    attributes.add(Attribute.of(attribute, value));
    return this;
  }

  Call with(String attribute, DataType value) {
    return with(attribute, Value.of(value.code()));
  }

  /** States the type of the result. */
  Call typed(String attribute) {
    site.ignore("dtype", attribute);
    return with(attribute, site.resultType().dataType());
  }

  Call floats(String... names) {
    return copy(names, name -> Value.of((float) site.real(name)));
  }

  Call ints(String... names) {
    return copy(names, name -> Value.of(Ints.saturatedCast(site.whole(name))));
  }

  Call longs(String... names) {
    return copy(names, name -> Value.of(site.whole(name)));
  }

  Call flags(String... names) {
    return copy(names, name -> Value.of(site.flag(name)));
  }

  Call texts(String... names) {
    return copy(names, name -> Value.of(site.text(name)));
  }

  Call intLists(String... names) {
    return copy(names, name -> narrow(site.wholes(name)));
  }

  Call longLists(String... names) {
    return copy(names, name -> Value.longs(site.wholes(name)));
  }

  private Call copy(String[] names, Function<String, Value> read) {
    for (String name : names) {
      int sign = name.indexOf('=');
      with(sign < 0 ? name : name.substring(0, sign), read.apply(name.substring(sign + 1)));
    }
    return this;
  }

  /** PIR writes an open end as the largest number of either width. */
  static Value narrow(List<Long> numbers) {
    return Value.ints(numbers.stream().map(Ints::saturatedCast).toList());
  }

  /** An attribute from an operand, which must be a fixed number. */
  Call intFrom(String attribute, int position) {
    return with(
        attribute, Value.of(Ints.saturatedCast(site.number(position, attribute).longValue())));
  }

  Call floatFrom(String attribute, int position) {
    return with(attribute, Value.of(site.number(position, attribute).floatValue()));
  }

  Call intsFrom(String attribute, int position) {
    return with(attribute, narrow(site.numbers(position, attribute)));
  }

  /**
   * A list of numbers that may be computed. It is then an input: one tensor, or one for each entry.
   * Paddle still counts the entries of the attribute.
   */
  Call sizes(
      String attribute,
      Function<List<Long>, Value> width,
      int position,
      String whole,
      String each) {
    List<Optional<Long>> entries = site.entries(position);
    if (entries.contains(Optional.<Long>empty())) {
      List<String> names = site.all(position);
      input(names.size() == 1 && site.type(names.get(0)).rank() == 1 ? whole : each, names);
    }
    return with(attribute, width.apply(entries.stream().map(entry -> entry.orElse(-1L)).toList()));
  }

  /** The shape of an op that makes a tensor from nothing. */
  Call shapeFrom(int position) {
    boolean isKnown = site.knownNumbers(position).isPresent();
    // uniform_random looks at its input only if the attribute is empty.
    return sizes(
        "shape",
        shape -> Value.longs(isKnown ? shape : List.of()),
        position,
        "ShapeTensor",
        "ShapeTensorList");
  }

  @CanIgnoreReturnValue
  Call output(String slot, List<String> names) {
    outputs.add(Slot.of(slot, names));
    return this;
  }

  /** An output that only the gradient op reads. */
  Call scratch(String slot, DataType dataType, List<Long> shape) {
    return output(slot, List.of(site.lowering.scratch(type, TensorType.of(dataType, shape))));
  }

  /** The output in which an op notes the shape of its input, for its gradient op. */
  Call notingShapeOf(String input) {
    TensorType noted = site.type(input);
    return scratch(
        "XShape",
        noted.dataType(),
        ImmutableList.<Long>builder().add(0L).addAll(noted.shape()).build());
  }

  /** Ends the op, whose outputs in these slots are the first results. */
  void out(String... slots) {
    for (int position = 0; position < slots.length; position++) {
      output(slots[position], site.lowering.define(site.node, position));
    }
    end();
  }

  /** Ends an op that is one step of a rule, and gives the name of its output. */
  String temporary(DataType dataType, List<Long> shape) {
    return temporary(Slots.OUT, TensorType.of(dataType, shape));
  }

  String temporary(TensorType like) {
    return temporary(Slots.OUT, like);
  }

  String temporary(String slot, TensorType like) {
    String name = site.lowering.temporary(type, like);
    output(slot, List.of(name)).end();
    return name;
  }

  void end() {
    site.lowering.emit(site.node, type, inputs, outputs, attributes);
  }
}
