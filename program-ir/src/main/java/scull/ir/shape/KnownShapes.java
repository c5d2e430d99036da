package scull.ir.shape;

import com.google.common.collect.ImmutableSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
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
 */
public final class KnownShapes {
  /** Results that may have sequences, or other extents than are declared, whatever the op reads. */
  private static final ImmutableSet<String> IRREGULAR =
      ImmutableSet.of("lod_reset", "get_tensor_from_selected_rows");

  private static final ImmutableSet<String> TOTALS =
      ImmutableSet.of("mean", "reduce_mean", "reduce_sum", "squared_l2_norm");

  private final Dataflow flow;
  private final SparseValues sparse;
  private final Map<String, Shape> shapes = new HashMap<>();

  /** The first extent of every regular tensor that has rows, even if other extents are unknown. */
  private final Map<String, Long> rows = new HashMap<>();

  private final Set<String> irregular = new HashSet<>();

  /** Irregular tensors with one sequence for each sample. */
  private final Set<String> sequences = new HashSet<>();

  private final Set<String> seen = new HashSet<>();
  private long lastRows = Shape.BATCH;

  public static KnownShapes of(Program model) {
    return model.analysis(KnownShapes.class, KnownShapes::new);
  }

  private KnownShapes(Program model) {
    this.flow = Dataflow.of(model);
    this.sparse = SparseValues.of(model);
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
        sequences.add(name);
      }
    } else {
      rows.put(name, Shape.BATCH);
      withRows(type.get(), Shape.BATCH).ifPresent(shape -> shapes.put(name, shape));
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
        } else if (op.type().equals("sequence_pool") && sequences.containsAll(op.input(Slots.X))) {
          shape = withRows(type.get(), Shape.BATCH);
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
      if (RowKeeping.keepsSequences(op) && readsSequences(op)) {
        sequences.add(name);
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

  private boolean readsSequences(Op op) {
    List<String> read = operands(op).stream().filter(irregular::contains).toList();
    return !read.isEmpty() && sequences.containsAll(read);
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
    long common = 0;
    for (String name : operands(op)) {
      Long count = rows.get(name);
      if (count == null
          ? !shapes.containsKey(name)
          : (common != 0 && common != count)
              || !RowKeeping.keeps(op, name, flow.tensor(name).orElseThrow().rank(), rank)) {
        return --lastRows;
      }
      common = count == null ? common : count;
    }
    return common == 0 ? --lastRows : common;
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
