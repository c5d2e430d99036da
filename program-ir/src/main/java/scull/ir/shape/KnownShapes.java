package scull.ir.shape;

import com.google.common.collect.ImmutableSet;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.analysis.Dataflow;
import scull.ir.op.DataOps;
import scull.ir.op.Lookup;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;

/**
 * The shapes that a model's variables have in every step. A declaration alone does not say which
 * unknown extents are equal, and often leaves out that a tensor has sequences.
 *
 * <p>Feeds may differ in length, unless an op joins them. In a model that trains, feeds that meet
 * in a broadcast count as equally long too, and the launcher refuses a batch in which they are not.
 */
public final class KnownShapes {
  /** Results that may have sequences, or other extents than are declared, whatever the op reads. */
  private static final ImmutableSet<String> IRREGULAR =
      ImmutableSet.of("lod_reset", "get_tensor_from_selected_rows");

  private static final ImmutableSet<String> TOTALS =
      ImmutableSet.of("mean", "reduce_mean", "reduce_sum", "squared_l2_norm");

  private static final ImmutableSet<String> JOINS = ImmutableSet.of("concat", "stack", "sum");

  private final Dataflow flow;
  private final SparseValues sparse;
  private final Map<String, Shape> shapes = new HashMap<>();

  /** The first extent of every regular tensor that has rows, even if other extents are unknown. */
  private final Map<String, Long> rows = new HashMap<>();

  private final Set<String> irregular = new HashSet<>();

  /** Irregular tensors with one sequence for each sample of a feed, and that feed's length. */
  private final Map<String, Long> sequences = new HashMap<>();

  /** For the length of a feed, that of an earlier feed which is as long. */
  private final Map<Long, Long> equalLengths = new HashMap<>();

  private final Set<String> seen = new HashSet<>();
  private final boolean trains;
  private long lastLength;
  private long lastRows = Shape.LAST_OF_FEEDS;

  public static KnownShapes of(Program model) {
    return model.analysis(KnownShapes.class, KnownShapes::new);
  }

  private KnownShapes(Program model) {
    this.flow = Dataflow.of(model);
    this.sparse = SparseValues.of(model);
    this.trains = model.root().ops().stream().anyMatch(op -> op.role().isBackward());
    for (Var var : model.root().vars()) {
      List<Integer> writers = flow.writers(var.name());
      if (var.persistable() || writers.isEmpty() || feeds(flow.op(writers.get(0)))) {
        enter(var);
      }
    }
    for (int index = 0; index < flow.size(); index++) {
      if (!feeds(flow.op(index))) {
        follow(index);
      }
    }
    shapes.replaceAll(
        (name, shape) ->
            first(shape.rows()) == shape.rows() ? shape : shape.with(0, first(shape.rows())));
  }

  public Optional<Shape> of(String name) {
    return Optional.ofNullable(shapes.get(name));
  }

  private static boolean feeds(Op op) {
    return op.type().equals(DataOps.FEED) || op.type().equals(DataOps.READ);
  }

  private void enter(Var var) {
    String name = var.name();
    Optional<TensorType> type = dense(name);
    seen.add(name);
    if (type.isPresent() && var.persistable() && isFixed(type.get().shape(), 0)) {
      shapes.put(name, new Shape(type.get().shape()));
    } else if (type.isEmpty()
        || var.persistable()
        || name.contains(Slots.gradientOf(""))
        || type.get().lodLevel() > 0
        // Paddle does not hold data to a declared batch size.
        || !new Shape(type.get().shape()).hasRows()) {
      irregular.add(name);
      if (type.isPresent() && type.get().lodLevel() == 1 && !var.persistable()) {
        sequences.put(name, --lastLength);
      }
    } else {
      rows.put(name, --lastLength);
      withRows(type.get(), lastLength).ifPresent(shape -> shapes.put(name, shape));
    }
  }

  private void follow(int index) {
    Op op = flow.op(index);
    boolean isPure = OpTraits.isPure(op);
    boolean isRegular =
        isPure && !IRREGULAR.contains(op.type()) && !op.type().startsWith("sequence_");
    for (String name : operands(op)) {
      isRegular &= !irregular.contains(name);
    }
    for (String name : flow.writes(index)) {
      if (flow.isPersistable(name)) {
        continue;
      }
      Optional<TensorType> type = dense(name).filter(unused -> isPure);
      Optional<Shape> shape = type.flatMap(declared -> ofGradient(name, declared));
      if (shape.isEmpty() && type.isPresent()) {
        if (isRegular && type.get().lodLevel() == 0) {
          shape = ofResult(op, name, type.get());
        } else if (op.type().equals("sequence_pool") && lengthOfSequences(op).isPresent()) {
          shape = withRows(type.get(), lengthOfSequences(op).get());
        } else if (TOTALS.contains(op.type()) && type.get().elements().orElse(0) == 1) {
          shape = Optional.of(new Shape(type.get().shape()));
        }
      }
      record(
          op,
          name,
          shape,
          shape.isPresent() || (isRegular && type.isPresent() && type.get().lodLevel() == 0));
    }
  }

  private void record(Op op, String name, Optional<Shape> shape, boolean isRegular) {
    if (!seen.add(name) && (shape.isEmpty() || !shape.equals(of(name)))) {
      shapes.remove(name);
      rows.remove(name);
      sequences.remove(name);
      irregular.add(name);
    } else if (!isRegular) {
      irregular.add(name);
      if (RowKeeping.keepsSequences(op)) {
        lengthOfSequences(op).ifPresent(length -> sequences.put(name, length));
      }
    } else if (shape.isPresent()) {
      shapes.put(name, shape.get());
      if (shape.get().hasRows()) {
        rows.put(name, shape.get().rows());
      }
    }
  }

  /** A table of any kind gives rows in the shape of the ids. */
  private static Set<String> operands(Op op) {
    return Lookup.forward(op).isPresent() ? Set.of(new Lookup(op).ids()) : op.distinctInputs();
  }

  /** A result has the sequences of the first operand that has any. */
  private Optional<Long> lengthOfSequences(Op op) {
    List<String> read = operands(op).stream().filter(irregular::contains).toList();
    return sequences.keySet().containsAll(read)
        ? read.stream().findFirst().map(sequences::get)
        : Optional.empty();
  }

  private Optional<Shape> ofGradient(String name, TensorType declared) {
    return Slots.differentiated(name).flatMap(this::of).filter(shape -> fits(shape, declared));
  }

  private Optional<Shape> ofResult(Op op, String name, TensorType declared) {
    Optional<Shape> inferred =
        op.output(Slots.OUT).contains(name) && Reshapes.isReshape(op)
            ? op.firstInput(Slots.X).flatMap(this::of).flatMap(x -> Reshapes.result(op, x))
            : Optional.empty();
    if (inferred.isPresent()) {
      return inferred.filter(shape -> fits(shape, declared));
    }
    if (!new Shape(declared.shape()).hasRows()) {
      return Optional.of(new Shape(declared.shape())).filter(shape -> isFixed(shape.extents(), 0));
    }
    long count = keptRows(op, declared.rank());
    rows.put(name, count);
    return withRows(declared, count);
  }

  /** The rows of the op's inputs if they agree and it keeps them, or else a new number. */
  private long keptRows(Op op, int rank) {
    Set<Long> counts = new TreeSet<>();
    boolean areKnown = true;
    for (String name : operands(op)) {
      Long count = rows.get(name);
      if (count == null) {
        areKnown &= shapes.containsKey(name);
      } else if (RowKeeping.keeps(op, name, flow.tensor(name).orElseThrow().rank(), rank)) {
        counts.add(first(count));
      } else {
        return --lastRows;
      }
    }
    long common = counts.isEmpty() ? 0 : Collections.max(counts);
    for (long count : counts) {
      if (count != common
          && count >= Shape.LAST_OF_FEEDS
          && (trains || JOINS.contains(op.type()))) {
        equalLengths.put(count, common);
      }
      areKnown &= first(count) == common;
    }
    return areKnown && common != 0 ? common : --lastRows;
  }

  /** The one number for all lengths that are equal to this one. */
  private long first(long count) {
    long first = count;
    while (equalLengths.containsKey(first)) {
      first = equalLengths.getOrDefault(first, first);
    }
    for (Long next = count; next != null && next != first; ) {
      next = equalLengths.put(next, first);
    }
    return first;
  }

  private Optional<TensorType> dense(String name) {
    return flow.var(name)
        .filter(var -> var.type().kind() == VarType.Kind.LOD_TENSOR && !sparse.contains(name))
        .flatMap(Var::tensor);
  }

  private static Optional<Shape> withRows(TensorType declared, long count) {
    return declared.rank() > 0 && isFixed(declared.shape(), 1)
        ? Optional.of(new Shape(declared.shape()).with(0, count))
        : Optional.empty();
  }

  private static boolean isFixed(List<Long> extents, int from) {
    for (int axis = from; axis < extents.size(); axis++) {
      if (extents.get(axis) < 1) {
        return false;
      }
    }
    return true;
  }

  private static boolean fits(Shape shape, TensorType declared) {
    boolean fits = shape.rank() == declared.rank();
    for (int axis = 0; fits && axis < shape.rank(); axis++) {
      fits = declared.shape().get(axis) < 0 || declared.shape().get(axis) == shape.extent(axis);
    }
    return fits;
  }
}
