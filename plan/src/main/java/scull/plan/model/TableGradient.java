package scull.plan.model;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.op.BasicOps;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;
import scull.ir.op.Reduction;
import scull.ir.op.Slots;

/**
 * The way from the gradient ops of a table's lookups to its optimizer.
 *
 * @param parts the gradient ops
 * @param sums the ops that add up their results
 * @param total the complete gradient, before any processing
 * @param processing ops that clip, scale or decay it row by row, or take its norm
 * @param optimizer the one op that updates the table; empty if it is frozen
 * @param decay an op that shrinks every row, whether the batch has it or not
 * @param obstacle an op that needs the whole table or its whole gradient
 */
public record TableGradient(
    ImmutableList<Integer> parts,
    ImmutableList<Integer> sums,
    Optional<Dataflow.Definition> total,
    ImmutableList<Integer> processing,
    OptionalInt optimizer,
    OptionalInt decay,
    OptionalInt obstacle) {
  /** Ops that only change the form of sparse rows; on rows that are already merged, a copy. */
  public static final ImmutableSet<String> CONVERSIONS =
      ImmutableSet.of("merge_selected_rows", "get_tensor_from_selected_rows");

  private static final ImmutableSet<String> ROW_WISE =
      ImmutableSet.of("assign", "clip", "clip_by_norm", "scale", "sign", "square", "sum");
  private static final ImmutableSet<String> BY_SCALAR =
      ImmutableSet.of("elementwise_mul", "elementwise_div");

  static TableGradient of(Dataflow flow, String table, List<Integer> parts) {
    Set<Dataflow.Definition> loose = new LinkedHashSet<>();
    parts.forEach(part -> loose.addAll(results(flow, part)));
    List<Integer> sums = addUp(flow, loose);
    Optional<Dataflow.Definition> total =
        loose.size() == 1 ? loose.stream().findFirst() : Optional.empty();

    Set<Dataflow.Definition> rows = new HashSet<>(loose);
    TreeSet<Integer> pending = new TreeSet<>();
    loose.forEach(value -> pending.addAll(flow.readers(value)));
    Stream.concat(flow.readers(table).stream(), flow.writers(table).stream())
        .filter(op -> Optimizer.isUpdate(flow.op(op)))
        .forEach(pending::add);
    rows.add(new Dataflow.Definition(table, Dataflow.ENTRY));

    List<Integer> processing = new ArrayList<>();
    List<Integer> optimizers = new ArrayList<>();
    List<Integer> decays = new ArrayList<>();
    List<Integer> obstacles = new ArrayList<>();
    while (!pending.isEmpty()) {
      int index = requireNonNull(pending.pollFirst());
      Op op = flow.op(index);
      Predicate<String> isRows = name -> rows.contains(flow.before(index, name));
      Optional<Optimizer> optimizer =
          Optimizer.of(op).filter(found -> found.parameter().equals(table));
      if (optimizer.isPresent()) {
        boolean reached =
            optimizers.isEmpty() && total.isPresent() && isRows.test(optimizer.get().gradient());
        optimizers.add(index);
        if (!reached) {
          obstacles.add(index);
        } else if (optimizer.get().decays()) {
          decays.add(index);
        }
      } else if (isNorm(op) && !flow.reads(index).contains(table)) {
        processing.add(index);
      } else if (isRowWise(flow, op, isRows)
          && flow.writes(index).stream().noneMatch(flow::isPersistable)) {
        processing.add(index);
        if (flow.reads(index).contains(table)) {
          decays.add(index);
        }
        results(flow, index)
            .forEach(
                value -> {
                  rows.add(value);
                  pending.addAll(flow.readers(value));
                });
      } else {
        obstacles.add(index);
      }
    }
    if (optimizers.isEmpty()) {
      obstacles.addAll(processing);
    }
    return new TableGradient(
        ImmutableList.copyOf(parts),
        ImmutableList.copyOf(sums),
        total,
        ImmutableList.copyOf(processing),
        first(optimizers),
        first(decays),
        first(obstacles));
  }

  /** Replaces values by their sum, as long as a sum of nothing else is their only reader. */
  private static List<Integer> addUp(Dataflow flow, Set<Dataflow.Definition> loose) {
    List<Integer> sums = new ArrayList<>();
    TreeSet<Integer> pending = new TreeSet<>();
    loose.forEach(value -> pending.addAll(flow.readers(value)));
    while (!pending.isEmpty()) {
      int index = requireNonNull(pending.pollFirst());
      Op op = flow.op(index);
      List<Dataflow.Definition> terms =
          op.inputNames().stream().map(name -> flow.before(index, name)).toList();
      // Paddle accumulates long sums pairwise with grad_add when FLAGS_max_inplace_grad_add is set.
      boolean adds = BasicOps.isSum(op) || op.type().equals("grad_add");
      if (adds
          && terms.size() == flow.reads(index).size()
          && terms.stream()
              .allMatch(term -> loose.contains(term) && flow.readers(term).size() == 1)) {
        sums.add(index);
        terms.forEach(loose::remove);
        loose.addAll(results(flow, index));
        results(flow, index).forEach(value -> pending.addAll(flow.readers(value)));
      }
    }
    return sums;
  }

  private static boolean isNorm(Op op) {
    return OpTraits.has(op, OpTraits.Trait.TOTALS)
        && Reduction.of(op).map(Reduction::isOverAll).orElse(true);
  }

  private static boolean isRowWise(Dataflow flow, Op op, Predicate<String> isRows) {
    if (op.input(Slots.X).isEmpty()
        || !op.input(Slots.X).stream().allMatch(isRows)
        || op.firstOutput(Slots.OUT).isEmpty()) {
      return false;
    }
    return BY_SCALAR.contains(op.type())
        ? op.firstInput(Slots.Y)
            .flatMap(flow::tensor)
            .filter(type -> type.elements().orElse(0) == 1)
            .isPresent()
        : (ROW_WISE.contains(op.type()) || CONVERSIONS.contains(op.type()))
            && op.number("bias", 0) == 0;
  }

  private static List<Dataflow.Definition> results(Dataflow flow, int op) {
    return flow.writes(op).stream().map(name -> new Dataflow.Definition(name, op)).toList();
  }

  private static OptionalInt first(List<Integer> ops) {
    return ops.stream().mapToInt(Integer::intValue).findFirst();
  }
}
