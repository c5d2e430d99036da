package scull.verify.symbolic;

import com.google.common.collect.ImmutableList;
import com.google.common.primitives.Doubles;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.op.Slots;

/**
 * A value of one training step, as the computation that yields it. {@link Terms} makes each only
 * once, so two values are the same exactly if they are one object.
 */
public final class Term {
  /** What a term stands for. */
  public enum Kind {
    /** A stored variable when the step starts. The detail is its name. */
    STORED,
    /** Any other variable when the step starts. The detail is its name. */
    FED,
    /** A value that is known only by the words in its detail, and by its arguments. */
    SYMBOL,
    /** One run of an op. The arguments are what it reads. */
    CALL,
    /** One output of the call that is its argument. */
    RESULT,
    /** Its arguments added up, in any order and grouping. */
    SUM,
    /** A table's rows for some ids, without a shape. The detail is the padding. */
    ROWS,
    /** Rows in a shape, with the sequences of the second argument. */
    VIEW,
    /** A table's gradient from some ids and their rows. The detail is a {@link Scatter}. */
    SCATTER,
    /** Some rows of its argument. The detail says which. */
    PART,
    /** One trainer's term of a sum over all trainers. The detail is its rank. */
    SHARE
  }

  /**
   * @param arities each input slot with the number of its arguments, in their order
   * @param draw tells apart two runs of an op that may give different results
   */
  record Call(String type, List<Arity> arities, Settings settings, String draw) {
    Map<String, Value> attributes() {
      return settings.values;
    }
  }

  record Arity(String slot, int count) {
    @Override
    public String toString() {
      return slot + "=" + count;
    }
  }

  /** An op's attributes. {@link Terms} makes each only once, so they compare by identity. */
  static final class Settings {
    private final Map<String, Value> values;

    Settings(Map<String, Value> values) {
      this.values = values;
    }
  }

  record Port(String slot, int index) {}

  /**
   * @param dropped the id whose rows are left out, or -1
   */
  public record Scatter(long dropped, boolean sparse) {}

  private static final Op NO_OP = Op.of("");

  final int id;
  final long weight;

  /** For a call, its first result; for a result, the next of the same call. */
  @Nullable Term nextResult;

  private final Kind kind;
  private final Object detail;
  private final ImmutableList<Term> arguments;
  private final Op op;
  private final boolean fromData;
  private final Term flat;

  Term(int id, long weight, Kind kind, Object detail, List<Term> arguments, @Nullable Op op) {
    this.id = id;
    this.weight = weight;
    this.kind = kind;
    this.detail = detail;
    this.arguments = ImmutableList.copyOf(arguments);
    this.op = op == null ? NO_OP : op;
    boolean data = kind == Kind.FED;
    for (int i = 0, count = arguments.size(); i < count; i++) {
      data |= arguments.get(i).fromData;
    }
    this.fromData = data;
    Term source = rearranged();
    this.flat = source == null ? this : source.flat;
  }

  public Kind kind() {
    return kind;
  }

  public Object detail() {
    return detail;
  }

  public Term argument(int index) {
    return arguments.get(index);
  }

  public ImmutableList<Term> arguments() {
    return arguments;
  }

  /** For a call or a result, an op with its type and attributes. The names in it mean nothing. */
  public Op op() {
    return op;
  }

  public boolean dependsOnData() {
    return fromData;
  }

  /** The same numbers in the same order, whatever their shape, sequences and integer width. */
  public Term flat() {
    return flat;
  }

  /** Whether this is the first result in the slot {@code Out} of such an op. */
  public boolean is(String type) {
    return is(type, Slots.OUT) && position() == 0;
  }

  public boolean is(String type, String slot) {
    return detail instanceof Port port && op.type().equals(type) && port.slot().equals(slot);
  }

  /** Which of its slot's outputs a result is. */
  public int position() {
    return detail instanceof Port port ? port.index() : 0;
  }

  /** What the op of a call or a result read in a slot. */
  public List<Term> inputs(String slot) {
    Term call = kind == Kind.RESULT ? argument(0) : this;
    if (call.detail instanceof Call head) {
      int first = 0;
      for (Arity each : head.arities()) {
        if (each.slot().equals(slot)) {
          return call.arguments.subList(first, first + each.count());
        }
        first += each.count();
      }
    }
    return List.of();
  }

  /** Whether this results from such an op, which read one value in each slot and nothing else. */
  public boolean is(String type, List<String> slots) {
    return is(type)
        && argument(0).arguments.size() == slots.size()
        && slots.stream().allMatch(slot -> inputs(slot).size() == 1);
  }

  public boolean isUnary(String type) {
    return is(type) && is(type, List.of(Slots.X));
  }

  public boolean isBinary(String type) {
    return is(type) && is(type, List.of(Slots.X, Slots.Y));
  }

  public Term x() {
    return inputs(Slots.X).get(0);
  }

  public Term y() {
    return inputs(Slots.Y).get(0);
  }

  /** The number that fills this tensor, if it is a constant. */
  public OptionalDouble constant() {
    if (!is("fill_constant") || !inputs("ValueTensor").isEmpty()) {
      return OptionalDouble.empty();
    }
    Double exact = Doubles.tryParse(op.text("str_value"));
    return OptionalDouble.of(exact == null ? op.number("value", 0) : exact);
  }

  public boolean isConstant(double value) {
    return constant().isPresent() && constant().getAsDouble() == value;
  }

  /** Whether this is a matrix of that many columns, by a reshape. */
  public boolean isMatrixOf(long columns) {
    return isUnary("reshape2") && op.integers("shape").equals(List.of(-1L, columns));
  }

  public boolean isTranspose() {
    return isUnary("transpose2") && op.integers("axis").equals(List.of(1L, 0L));
  }

  boolean widensIntegers() {
    return isUnary("cast")
        && op.integer("in_dtype", -1) == DataType.INT32.code()
        && op.integer("out_dtype", -1) == DataType.INT64.code();
  }

  private @Nullable Term rearranged() {
    if (is("reshape2") || is("lod_reset") || widensIntegers()) {
      return inputs(Slots.X).size() == 1 ? x() : null;
    }
    if (is("reshape2_grad", Slots.gradientOf(Slots.X))) {
      List<Term> gradient = inputs(Slots.gradientOf(Slots.OUT));
      return gradient.size() == 1 ? gradient.get(0) : null;
    }
    if (isTranspose()) {
      return x().isTranspose() ? x().x() : x().isMatrixOf(1) ? x() : null;
    }
    return null;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Term term && term.id == id;
  }

  @Override
  public int hashCode() {
    // Spread out, since lists of nearby numbers would share their hashes.
    return Integer.rotateLeft(id * 0x9E3779B9, 15);
  }
}
