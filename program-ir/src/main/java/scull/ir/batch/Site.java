package scull.ir.batch;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.op.Slots;

/**
 * One op, as its rule sees it. What the rule does not account for is a tie: an input from the batch
 * that it leaves unread, and an output that it leaves unset.
 */
final class Site {
  /** How an op's results follow from the operands that its rule reads. */
  enum Algebra {
    /** Not from their values at all. */
    NONE,
    /** From the weights too. */
    LEARNED,
    FUNCTION,
    SUM,
    SUM_WITH_CONSTANT,
    PRODUCT,
    QUOTIENT
  }

  /** An op, by its block and its position there. */
  record Place(int block, int index) {}

  private record Result(ImmutableList<Extent> shape, Content content) {}

  private record Reduced(Total total, Extent along, boolean even) {}

  final Op op;
  private final Place place;
  private final Variables variables;
  private final Function<String, Cause> blame;

  /** How often the rule has read each variable, which may stand in several slots. */
  private final Map<String, Integer> reads = new HashMap<>();

  private final Set<String> skipped = new HashSet<>();
  private final List<Fact> operands = new ArrayList<>();
  private final List<Fact> indices = new ArrayList<>();
  private final Map<String, Result> results = new LinkedHashMap<>();
  private Algebra algebra = Algebra.FUNCTION;
  private @Nullable Reduced reduced;
  private @Nullable Boolean inputsVary;
  private int unknowns;

  Site(Op op, Place place, Variables variables, Function<String, Cause> blame) {
    this.op = op;
    this.place = place;
    this.variables = variables;
    this.blame = blame;
  }

  boolean has(String slot) {
    return op.firstInput(slot).isPresent();
  }

  /** An operand whose values say nothing of the batch's size or order. */
  Fact in(String slot) {
    return ordinary(any(slot));
  }

  List<Fact> all(String slot) {
    List<Fact> all = anyOf(slot);
    all.forEach(Site::ordinary);
    return all;
  }

  /** An operand that may hold sizes or positions, which the rule must then follow. */
  Fact any(String slot) {
    Fact fact = like(slot);
    operands.add(fact);
    return fact;
  }

  List<Fact> anyOf(String slot) {
    List<Fact> all = op.input(slot).stream().map(this::tensor).toList();
    Tie.unless(!all.isEmpty(), Tie.UNKNOWN);
    operands.addAll(all);
    return all;
  }

  /** A tensor, or what all the entries of an array have in common. */
  Fact entries(String slot) {
    Fact fact = read(only(slot));
    operands.add(fact);
    return fact;
  }

  /** An input that picks among the operands' elements. It may hold positions. */
  Fact index(String slot) {
    Fact fact = like(slot);
    Tie.unless(fact.content() instanceof Content.Positions || !fact.content().varies(), Tie.SIZE);
    indices.add(fact);
    return fact;
  }

  /** An input of which only the shape counts. */
  Fact like(String slot) {
    return tensor(only(slot));
  }

  /** What is known of any variable that the op can see. It does not count as read. */
  Optional<Fact> peek(String name) {
    return variables.find(key(name));
  }

  /** What an output held before, as an operand. */
  Optional<Fact> earlier(String name) {
    Optional<Fact> fact = peek(name);
    fact.ifPresent(operands::add);
    return fact;
  }

  /** Leaves out an input that the rule has accounted for in another way. */
  void skip(String slot) {
    skipped.addAll(op.input(slot));
  }

  static Fact ordinary(Fact fact) {
    Content content = fact.content();
    Tie.unless(!content.varies(), content instanceof Content.Positions ? Tie.PLACE : Tie.SIZE);
    return fact;
  }

  /** A setting, from the first of these slots that is filled, or else from the attribute. */
  List<Extent> numbers(String attribute, String... slots) {
    for (String slot : slots) {
      if (has(slot)) {
        return numbersIn(op.input(slot));
      }
    }
    Value value = op.attribute(attribute).orElse(Value.longs(List.of()));
    if (value instanceof Value.VarRef one) {
      return numbersIn(List.of(one.name()));
    }
    if (value instanceof Value.VarRefs many) {
      return numbersIn(many.names());
    }
    return value.asLong().isPresent()
        ? List.of(Extent.of(value.asLong().getAsLong()))
        : Lists.transform(value.asLongs(), Extent::of);
  }

  /** A setting that must be known before the program runs, such as the axes. */
  List<Long> constants(String attribute, String... slots) {
    return numbers(attribute, slots).stream().map(Extent::known).toList();
  }

  long constant(String attribute, long fallback, String... slots) {
    List<Long> stated = constants(attribute, slots);
    Tie.unless(stated.size() <= 1, Tie.UNKNOWN);
    return stated.isEmpty() ? fallback : stated.get(0);
  }

  private List<Extent> numbersIn(List<String> names) {
    List<Extent> numbers = new ArrayList<>();
    for (String name : names) {
      Fact fact = tensor(name);
      if (fact.content() instanceof Content.Numbers known) {
        numbers.addAll(known.elements());
        continue;
      }
      Tie.unless(!fact.varies() && fact.scaling().isPlain(), Tie.UNKNOWN);
      long length = Extent.of(Extent.product(fact.shape())).known();
      Tie.unless(length <= Content.MOST_NUMBERS, Tie.UNKNOWN);
      for (int index = 0; index < length; index++) {
        numbers.add(Extent.of(Size.unknown(name, index)));
      }
    }
    return numbers;
  }

  /** A length that is the same in every batch. */
  Extent unknown() {
    return Extent.of(Size.unknown(place, unknowns++));
  }

  /** Tells a count that arises here from all others. */
  Object identity() {
    return place;
  }

  OptionalLong declaredBatch() {
    return variables.declaredBatch();
  }

  /** The declared shape of an output, for the axes that have nothing to do with the batch. */
  Fact declared(String slot) {
    return variables.declared(key(op.firstOutput(slot).orElseThrow(() -> new Tie(Tie.UNKNOWN))));
  }

  boolean givesWholeNumbers(String slot) {
    return op.firstOutput(slot)
        .flatMap(this::type)
        .filter(type -> type.dataType() == DataType.INT32 || type.dataType() == DataType.INT64)
        .isPresent();
  }

  Optional<TensorType> type(String name) {
    return variables.declaration(key(name)).flatMap(Var::tensor);
  }

  /** Whether the backward pass has a gradient for this input. */
  boolean differentiates(String slot) {
    return type(Slots.gradientOf(only(slot))).isPresent();
  }

  void is(Algebra kind) {
    algebra = kind;
  }

  /** States that an output is a sum or a mean along an axis that holds the batch. */
  void reduces(String slot, Extent along, Total.Weight weight, String counted) {
    // Labels may match even the default ignore_index, but seldom do. So that alone is not named.
    boolean weighsSamples =
        weight == Total.Weight.DIVISOR && (has("Weight") || op.integer("ignore_index", -1) >= 0);
    Tie.unless(!along.isPresumed(), Tie.STATED_SIZE);
    Count count = along.count();
    String name = op.firstOutput(slot).orElseThrow(() -> new Tie(Tie.UNKNOWN));
    reduced =
        new Reduced(
            new Total(op.type(), name, weight, counted),
            along,
            count != null && count.even() && !weighsSamples);
  }

  void out(String slot, List<Extent> shape) {
    out(slot, shape, Content.Values.ANY);
  }

  void out(String slot, List<Extent> shape, Content content) {
    for (int index = 0; index < op.output(slot).size(); index++) {
      out(slot, index, shape, content);
    }
  }

  void out(String slot, int index, List<Extent> shape, Content content) {
    Tie.unless(index < op.output(slot).size() && shape.size() <= Variables.MOST_AXES, Tie.UNKNOWN);
    int axis = Fact.batchAxis(shape);
    Tie.unless(Fact.batchAxis(shape.subList(axis + 1, shape.size())) == Fact.NO_AXIS, Tie.PAIRS);
    String name = op.output(slot).get(index);
    // Before Paddle 2.5, a single number has one axis.
    boolean isVector = shape.isEmpty() && type(name).filter(type -> type.rank() == 1).isPresent();
    Content kept =
        content == Content.Values.ZERO_PADDED && !masksEveryAxis(shape)
            ? Content.Values.ANY
            : content;
    if (content instanceof Content.Numbers numbers
        && numbers.elements().size() == 1
        && numbers.elements().get(0).isBatch()
        && !givesWholeNumbers(slot)) {
      // As a real number, the batch's size is a sum of ones.
      Tie.unless(op.output(slot).size() == 1, Tie.SIZE);
      reduces(slot, numbers.elements().get(0).repeated(), Total.Weight.NONE, "");
      kept = Content.Values.ANY;
    }
    results.put(
        name,
        new Result(isVector ? ImmutableList.of(Extent.ONE) : ImmutableList.copyOf(shape), kept));
  }

  /**
   * Zeros along one padded axis say nothing of another. So a value that has lost its padded axis
   * masks nothing, and one that gains a second is masked only by a second mask.
   */
  private boolean masksEveryAxis(List<Extent> shape) {
    long axes = paddedAxes(shape);
    if (axes < 2) {
      return axes == 1;
    }
    List<Boolean> covers =
        Stream.concat(operands.stream(), indices.stream())
            .filter(fact -> fact.content() == Content.Values.ZERO_PADDED)
            .map(fact -> paddedAxes(fact.shape()) >= axes)
            .toList();
    return algebra == Algebra.PRODUCT
        ? covers.size() == operands.size() || covers.contains(true)
        : !covers.isEmpty() && !covers.contains(false);
  }

  private static long paddedAxes(List<Extent> shape) {
    return shape.stream().filter(Extent::isPadded).count();
  }

  /** Runs the rule and sets the op's outputs. Gives the total that the op takes, if any. */
  Optional<Total> apply(Rule rule) {
    String how = Tie.UNKNOWN;
    Scaling scaling;
    try {
      rule.apply(this);
      scaling = scaling();
    } catch (Tie tie) {
      how = tie.how;
      results.clear();
      reduced = null;
      List<Fact> inputs = inputs();
      scaling = Scaling.function(inputs, blame);
      if (inputs.stream().noneMatch(Fact::hasBatch)
          && inputs.stream().anyMatch(input -> input.content().varies())) {
        // So that a sum divided by n - 1 is at least weighed as a mean.
        scaling = scaling.withPower(1);
      }
    }
    Map<Variables.Key, Fact> facts = new LinkedHashMap<>();
    for (String name : op.distinctOutputs()) {
      Result result = results.get(name);
      facts.put(
          key(name),
          result != null
              ? new Fact(result.shape(), result.content(), scaling)
              : unfollowed(key(name), scaling, how));
    }
    facts.forEach(variables::set);
    return Optional.ofNullable(reduced).map(Reduced::total);
  }

  /** Any op at all gives the same on every trainer, if its inputs are the same. */
  private Fact unfollowed(Variables.Key key, Scaling scaling, String how) {
    if (inputsVary == null) {
      inputsVary = inputs().stream().anyMatch(Fact::varies);
    }
    return inputsVary
        ? variables.guessed(key, scaling.tiedBy(blame.apply(how)))
        : variables.declared(key).with(scaling);
  }

  private Scaling scaling() {
    Scaling scaling =
        switch (algebra) {
          case NONE -> Scaling.CONSTANT;
          case LEARNED -> Scaling.STORED;
          case FUNCTION -> Scaling.function(operands, blame);
          case SUM -> Scaling.sum(operands, blame);
          case SUM_WITH_CONSTANT -> Scaling.sum(operands, blame).plusConstant();
          case PRODUCT -> product(operands.get(0), operands.subList(1, operands.size()));
          case QUOTIENT -> Scaling.quotient(operands.get(0), operands.get(1), blame);
        };
    if (!indices.isEmpty()) {
      scaling = product(operands.get(0).with(scaling), indices);
      scaling = scaling.steeredBy(Scaling.function(indices, blame), blame);
    }
    for (String name : op.inputNames()) {
      if (skipped.contains(name)) {
        continue;
      }
      Fact fact = variables.get(key(name));
      if (reads.merge(name, -1, Integer::sum) < 0) {
        Tie.unless(!ordinary(fact).varies(), Tie.UNKNOWN);
        scaling = scaling.steeredBy(fact.scaling(), blame);
      }
      scaling = scaling.blaming(fact.scaling());
    }
    return reduced == null
        ? scaling
        : scaling.reduced(
            reduced.along(), reduced.total().weight() == Total.Weight.NONE, reduced.even(), blame);
  }

  private Scaling product(Fact first, List<Fact> factors) {
    Fact product = first;
    for (Fact factor : factors) {
      product =
          (factor.hasBatch() ? factor : product).with(Scaling.product(product, factor, blame));
    }
    return product.scaling();
  }

  private List<Fact> inputs() {
    return op.distinctInputs().stream().map(name -> variables.get(key(name))).toList();
  }

  private String only(String slot) {
    Tie.unless(op.input(slot).size() == 1, Tie.UNKNOWN);
    return op.input(slot).get(0);
  }

  private Fact tensor(String name) {
    Tie.unless(
        variables
            .declaration(key(name))
            .filter(var -> var.type().kind() == VarType.Kind.LOD_TENSOR_ARRAY)
            .isEmpty(),
        Tie.UNKNOWN);
    return read(name);
  }

  private Fact read(String name) {
    reads.merge(name, 1, Integer::sum);
    return variables.get(key(name));
  }

  private Variables.Key key(String name) {
    return variables.key(place.block(), name);
  }
}
