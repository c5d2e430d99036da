package scull.verify.symbolic;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Slot;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.shape.MatrixProduct;
import scull.ir.shape.Reshapes;
import scull.ir.shape.Shape;

/**
 * Follows each lane through the ops that make stacks, rearrange them and take them apart. An op
 * that it cannot follow runs as any other, and its result then equals nothing of the input's.
 */
final class Stacks {
  private static final List<Long> FIRST_TWO_SWAPPED = List.of(1L, 0L, 2L);
  private static final long MOST_LANES = 1 << 22;

  private final ShapedOps values;
  private final Machine machine;
  private final Terms terms;
  private final Algebra algebra;
  private final LaneOps laneOps;
  private final Map<Term, Stack> stacks = new HashMap<>();
  private final Term zeros;
  private final Term ones;

  Stacks(ShapedOps values, Machine machine, Terms terms, Forms forms) {
    this.values = values;
    this.machine = machine;
    this.terms = terms;
    this.algebra = forms.algebra();
    this.laneOps = new LaneOps(forms);
    this.zeros = terms.symbol("zeros");
    this.ones = terms.symbol("ones");
  }

  boolean runs(Site site) {
    Op op = site.op();
    return op.referringAttributes().isEmpty()
        && switch (op.type()) {
          case "stack" -> gives(site, Y, stacked(op));
          case "unbind" -> unbinds(site);
          case "gather" -> gives(site, OUT, gathered(op));
          case "scatter_nd_add" -> gives(site, OUT, scattered(op));
          case "sum" -> gives(site, OUT, summed(op));
          case "reshape2" -> joins(site) || gives(site, OUT, reshaped(op));
          case "transpose2" -> gives(site, OUT, transposed(op));
          case "fill_constant_batch_size_like" -> fills(site);
          default -> multipliesOnes(site) || runsOnLanes(site);
        };
  }

  boolean holds(String name) {
    return stacks.containsKey(machine.value(name));
  }

  private Optional<Stack> stacked(Op op) {
    List<Term> lanes = new ArrayList<>();
    Optional<Shape> shape = op.firstInput(X).flatMap(this::shapeOf);
    for (String name : op.input(X)) {
      if (!shapeOf(name).equals(shape)) {
        return Optional.empty();
      }
      lanes.add(machine.value(name));
    }
    return shape.filter(unused -> op.integer("axis", 0) == 0).map(found -> new Stack(lanes, found));
  }

  /** A variable of Scull's own counts if it is declared with a fixed shape. */
  private Optional<Shape> shapeOf(String name) {
    return values
        .value(name)
        .map(Shaped::shape)
        .or(
            () ->
                machine
                    .tensor(name)
                    .filter(type -> !values.isUsersName(name) && type.elements().isPresent())
                    .map(type -> new Shape(type.shape())));
  }

  private boolean unbinds(Site site) {
    List<String> names = site.op().output(OUT);
    Optional<Stack> stack =
        stack(site.op(), X)
            .filter(found -> found.size() == names.size() && site.op().integer("axis", 0) == 0)
            .filter(
                found ->
                    names.stream()
                        .allMatch(
                            name ->
                                values
                                    .modelsShape(name)
                                    .or(() -> shapeOf(name))
                                    .filter(
                                        shape -> shape.declared().equals(found.shape().declared()))
                                    .isPresent()));
    for (int i = 0; stack.isPresent() && i < names.size(); i++) {
      values.write(site, names.get(i), stack.get().lane(i));
    }
    return stack.isPresent();
  }

  private Optional<Stack> gathered(Op op) {
    return stack(op, X)
        .filter(unused -> op.inputNames().size() == 2 && op.integer("axis", 0) == 0)
        .flatMap(
            x ->
                indices(op, x, false)
                    .map(at -> new Stack(at.stream().map(x.lanes()::get).toList(), x.shape())));
  }

  private Optional<Stack> scattered(Op op) {
    Stack x = stack(op, X).orElse(null);
    Stack more = stack(op, "Updates").orElse(null);
    if (x == null || more == null || !x.shape().equals(more.shape())) {
      return Optional.empty();
    }
    return indices(op, x, true)
        .filter(at -> at.size() == more.size())
        .map(
            at -> {
              List<List<Term>> addends = new ArrayList<>();
              x.lanes().forEach(lane -> addends.add(new ArrayList<>(List.of(lane))));
              for (int i = 0; i < at.size(); i++) {
                addends.get(at.get(i)).add(more.lanes().get(i));
              }
              return new Stack(addends.stream().map(this::sum).toList(), x.shape());
            });
  }

  private Optional<List<Integer>> indices(Op op, Stack into, boolean asColumn) {
    return op.firstInput("Index")
        .map(machine::value)
        .filter(term -> term.is("assign_value", List.of()))
        .map(Term::op)
        .filter(constant -> constant.integer("dtype", -1) == DataType.INT32.code())
        .filter(constant -> constant.attribute("values").isEmpty())
        .flatMap(
            constant ->
                constant.attribute("int32_values").orElse(null) instanceof Value.Int32s listed
                        && constant
                            .integers("shape")
                            .equals(
                                asColumn
                                    ? List.of((long) listed.values().size(), 1L)
                                    : List.of((long) listed.values().size()))
                    ? Optional.<List<Integer>>of(listed.values())
                    : Optional.empty())
        .filter(at -> !at.isEmpty() && at.stream().allMatch(i -> i >= 0 && i < into.size()));
  }

  private Optional<Stack> summed(Op op) {
    List<Stack> all = stacksOf(op.input(X));
    return all.stream()
        .findFirst()
        .filter(first -> all.stream().allMatch(each -> each.shape().equals(first.shape())))
        .map(
            first ->
                new Stack(
                    IntStream.range(0, first.size())
                        .mapToObj(i -> sum(all.stream().map(each -> each.lanes().get(i)).toList()))
                        .toList(),
                    first.shape()));
  }

  private Term sum(List<Term> addends) {
    List<Term> some = addends.stream().filter(term -> !term.equals(zeros)).toList();
    return some.isEmpty() ? zeros : terms.sum(some);
  }

  private Optional<Stack> reshaped(Op op) {
    List<Long> stated = op.integers("shape");
    return stack(op, X)
        .filter(x -> op.inputNames().size() == 1 && stated.size() > 1 && stated.get(0) == x.size())
        .flatMap(
            x ->
                result(stated.subList(1, stated.size()), x.shape())
                    .map(shape -> map(x, lane -> algebra.reshape(lane, shape))));
  }

  private static Optional<Shape> result(List<Long> stated, Shape x) {
    return stated.contains(0L)
        ? Optional.empty()
        : Reshapes.result(Op.of("reshape2").withInput(X, X).with("shape", Value.longs(stated)), x);
  }

  private Optional<Stack> transposed(Op op) {
    List<Long> order = op.integers("axis");
    Optional<Stack> stack = stack(op, X);
    if (order.equals(FIRST_TWO_SWAPPED)) {
      return stack.isPresent()
          ? stack.filter(x -> x.shape().rank() == 2).map(x -> new Stack(x.lanes(), x.shape(), true))
          : op.firstInput(X).flatMap(values::value).flatMap(this::cut);
    }
    List<Long> inner = order.stream().skip(1).map(axis -> axis - 1).toList();
    return stack
        .filter(unused -> order.indexOf(0L) == 0)
        .flatMap(
            x ->
                Reshapes.order(op.with("axis", Value.longs(inner)), x.shape())
                    .map(unused -> map(x, lane -> algebra.transpose(lane, inner))));
  }

  /** With its first two axes swapped, a tensor of rows of parts has a lane for each part. */
  private Optional<Stack> cut(Shaped x) {
    Shape shape = x.shape();
    if (shape.rank() != 3 || shape.extent(0) != shape.rows() || shape.extent(1) > MOST_LANES) {
      return Optional.empty();
    }
    long width = shape.extent(2);
    return Optional.of(
        new Stack(
            IntStream.range(0, (int) shape.extent(1))
                .mapToObj(part -> algebra.columns(x, part * width, width).term())
                .toList(),
            Shape.matrix(shape.rows(), width)));
  }

  /** Parts side by side are the sum of each part with zeros around it. */
  private boolean joins(Site site) {
    Op op = site.op();
    Stack parts = op.firstInput(X).map(machine::value).map(stacks::get).orElse(null);
    if (parts == null
        || !parts.byRow()
        || parts.shape().extent(0) != parts.shape().rows()
        || op.inputNames().size() != 1
        || op.output(OUT).size() != 1) {
      return false;
    }
    long width = parts.shape().width();
    Optional<Shape> whole =
        result(op.integers("shape"), Shape.matrix(parts.shape().rows(), parts.size() * width));
    if (whole.isPresent()) {
      List<Term> padded =
          IntStream.range(0, parts.size())
              .filter(part -> !parts.lanes().get(part).equals(zeros))
              .mapToObj(part -> algebra.padded(parts.lane(part), part * width, whole.get()))
              .toList();
      values.write(site, op.output(OUT).get(0), new Shaped(sum(padded), whole.get()));
    }
    return whole.isPresent();
  }

  /** A stack of zeros, or a vector or column of ones, with the rows of another tensor. */
  private boolean fills(Site site) {
    Op op = site.op();
    List<Long> stated = op.integers("shape");
    long from = op.integer("input_dim_idx", 0);
    long to = op.integer("output_dim_idx", 0);
    Optional<Long> rows =
        (from == 1
                ? stack(op, "Input").map(Stack::shape)
                : op.firstInput("Input")
                    .flatMap(values::value)
                    .map(Shaped::shape)
                    .filter(like -> from == 0))
            .filter(like -> like.rank() > 0)
            .map(like -> like.extent(0));
    if (rows.isEmpty()
        || op.output(OUT).size() != 1
        || !op.text("str_value").isEmpty()
        || op.integer("dtype", -1) != DataType.FLOAT32.code()) {
      return false;
    }
    if (op.number("value", 0) == 1
        && to == 0
        && (stated.size() == 1 || (stated.size() == 2 && stated.get(1) == 1))) {
      values.write(
          site, op.output(OUT).get(0), new Shaped(ones, Shape.of(stated).with(0, rows.get())));
      return true;
    }
    if (op.number("value", 0) != 0
        || to != 1
        || stated.size() < 2
        || stated.get(0) < 1
        || stated.get(0) > MOST_LANES) {
      return false;
    }
    Shape shape = Shape.of(stated.subList(1, stated.size())).with(0, rows.get());
    return gives(
        site,
        OUT,
        Optional.of(new Stack(Collections.nCopies(stated.get(0).intValue(), zeros), shape)));
  }

  /** Ones times a matrix add its rows up, and a column of ones times a row repeats it. */
  private boolean multipliesOnes(Site site) {
    Op op = site.op();
    Shape left =
        op.firstInput(X)
            .filter(unused -> op.type().equals(MatrixProduct.TYPE) && !op.flag("trans_y"))
            .flatMap(values::value)
            .filter(x -> x.term().equals(ones) && op.output(OUT).size() == 1)
            .map(Shaped::shape)
            .orElse(null);
    if (left == null) {
      return false;
    }
    long rows = left.extent(0);
    if (left.rank() == 1) {
      Optional<Shaped> sums =
          op.firstInput(Y)
              .flatMap(values::value)
              .filter(y -> y.shape().rank() == 2 && y.shape().extent(0) == rows)
              .map(
                  y -> algebra.reshape(algebra.addRows(y), Shape.of(List.of(y.shape().extent(1)))));
      sums.ifPresent(found -> values.write(site, op.output(OUT).get(0), found));
      return sums.isPresent();
    }
    boolean adds = op.flag("trans_x");
    return gives(
        site,
        OUT,
        stack(op, Y)
            .filter(y -> y.shape().rank() == 2 && y.shape().extent(0) == (adds ? rows : 1))
            .map(
                y -> map(y, lane -> adds ? algebra.addRows(lane) : algebra.repeatRow(lane, rows))));
  }

  private boolean runsOnLanes(Site site) {
    Op op = site.op();
    if (stacksOf(op.inputNames()).isEmpty()) {
      return false;
    }
    Map<String, List<Stack>> in = new HashMap<>();
    for (Slot slot : op.inputs()) {
      if (!slot.arguments().isEmpty()) {
        in.put(slot.name(), stacksOf(slot.arguments()));
      }
    }
    Optional<Map<String, Stack>> results = laneOps.run(op, in);
    results.ifPresent(found -> found.forEach((name, stack) -> write(site, name, stack)));
    return results.isPresent();
  }

  /** Empty unless all are stacks, and of as many lanes. */
  private List<Stack> stacksOf(List<String> names) {
    List<Stack> found = new ArrayList<>();
    for (String name : names) {
      Stack stack = name.equals(Var.EMPTY) ? null : stacks.get(machine.value(name));
      if (stack == null
          || stack.byRow()
          || (!found.isEmpty() && stack.size() != found.get(0).size())) {
        return List.of();
      }
      found.add(stack);
    }
    return found;
  }

  private Optional<Stack> stack(Op op, String slot) {
    return stacksOf(op.input(slot)).stream().findFirst().filter(x -> op.input(slot).size() == 1);
  }

  private static Stack map(Stack x, UnaryOperator<Shaped> function) {
    List<Shaped> lanes = IntStream.range(0, x.size()).mapToObj(x::lane).map(function).toList();
    return new Stack(lanes.stream().map(Shaped::term).toList(), lanes.get(0).shape());
  }

  private boolean gives(Site site, String slot, Optional<Stack> result) {
    if (result.isEmpty() || site.op().output(slot).size() != 1) {
      return false;
    }
    machine.read(site, site.op().inputNames());
    write(site, site.op().output(slot).get(0), result.get());
    return true;
  }

  private void write(Site site, String name, Stack stack) {
    String words = "a stack of " + stack.shape().extents() + (stack.byRow() ? " by row" : "");
    Term term = terms.symbol(words, stack.lanes().toArray(new Term[0]));
    stacks.put(term, stack);
    machine.write(site, name, term);
  }
}
