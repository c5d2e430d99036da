package scull.passes.classic;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import java.util.List;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.BasicOps;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;

/** Keeps Paddle 1.8.5's optimizer kernels from mishandling sparse gradients. */
final class SparseUpdates {
  private static final ImmutableSet<String> TAKE_SPARSE =
      ImmutableSet.of("adagrad", "adam", "momentum", "rmsprop", "sgd");

  private SparseUpdates() {}

  /**
   * A zero gradient for a table's last row, listed twice. Adding it mends three faults: adagrad and
   * adam fail on a gradient without rows; momentum and rmsprop drop rows unless duplicates made
   * Paddle sort them; and adam mistreats the rows above the largest id.
   */
  static String zeroForLastRow(Edit edit, Emitter emit, String table, TensorType type) {
    return zeroForRow(edit, emit, table, type, type.shape().get(0) - 1);
  }

  /** Writes {@code gradient} to {@code target}, with zeros for row -1. */
  static void addSpareRow(Edit edit, Emitter emit, String gradient, String target) {
    TensorType type = edit.tensor(gradient);
    String table = edit.temporary("shape", type);
    emit.add(RemoteOps.fakeInit(table, type.shape()));
    emit.add(BasicOps.sum(List.of(gradient, zeroForRow(edit, emit, table, type, -1)), target));
  }

  /** A split gives negative rows to its first part. */
  static String withoutSpareRow(Edit edit, Emitter emit, String gradient) {
    TensorType type = edit.tensor(gradient);
    String rows = sparseTemporary(edit, type);
    List<String> parts = List.of(sparseTemporary(edit, type), rows);
    emit.add(Rpc.split(gradient, true, List.of(0L, type.shape().get(0)), parts));
    return rows;
  }

  private static String zeroForRow(
      Edit edit, Emitter emit, String table, TensorType type, long row) {
    String ids = emit.constant(DataType.INT64, (double) row, 2, 1);
    String zeros = emit.constant(type.dataType(), 0, 2, type.shape().get(1));
    String result = sparseTemporary(edit, type);
    emit.add(Lookup.sparseGradient(table, ids, zeros, result));
    return result;
  }

  /**
   * An update op of {@code source}, with what its kernel needs around it if its gradient is sparse.
   * A newer Adam needs nothing, since it is lowered to kernels without these faults.
   */
  static List<Op> guarded(Op op, Program source, Edit edit, boolean addLastRow) {
    Optimizer optimizer = Optimizer.of(op).orElse(null);
    if (optimizer == null
        || optimizer.isNewerAdam(source)
        || !edit.var(optimizer.gradient()).isSparse()) {
      return List.of(op);
    }
    Emitter emit = edit.emitter(OpRole.OPTIMIZE);
    TensorType type = edit.tensor(optimizer.parameter());
    if (!TAKE_SPARSE.contains(op.type())) {
      String zeros = edit.temporary("zeros", type);
      String dense = edit.temporary("dense", type);
      emit.fill(zeros, 0);
      emit.add(BasicOps.sum(List.of(zeros, optimizer.gradient()), dense));
      emit.add(optimizer.withGradient(dense));
    } else if (optimizer.isLazy()) {
      countEveryStep(optimizer, emit);
    } else if (addLastRow && !optimizer.isSgd()) {
      String padded = sparseTemporary(edit, type);
      emit.add(
          BasicOps.sum(
              List.of(
                  optimizer.gradient(), zeroForLastRow(edit, emit, optimizer.parameter(), type)),
              padded));
      emit.add(optimizer.withGradient(padded));
    } else {
      return List.of(op);
    }
    return emit.take();
  }

  /** Adam leaves its powers of beta alone when a slice gets no rows, so other ops advance them. */
  private static void countEveryStep(Optimizer adam, Emitter emit) {
    ImmutableMap<String, Optimizer.AdamConstant> powers =
        ImmutableMap.of(
            "Beta1Pow", Optimizer.AdamConstant.BETA1, "Beta2Pow", Optimizer.AdamConstant.BETA2);
    Op op = adam.op();
    for (String slot : powers.keySet()) {
      // The kernel reads a power after writing it, so input and output must stay one variable.
      String copy = emit.apply(Emitter.Unary.COPY, op.input(slot).get(0));
      op = op.withInput(slot, copy).withOutput(slot + "Out", copy);
    }
    emit.add(op);
    powers.forEach(
        (slot, beta) -> {
          String power = adam.op().input(slot).get(0);
          adam.variableOf(beta)
              .ifPresentOrElse(
                  factor -> emit.applyInto(power, Emitter.Binary.MULTIPLY, power, factor),
                  () -> emit.scaleInto(power, power, adam.valueOf(beta), 0));
        });
  }

  static String sparseTemporary(Edit edit, TensorType type) {
    String name = edit.temporary("sparse", type);
    edit.declare(Var.of(name, VarType.of(VarType.Kind.SELECTED_ROWS, type)));
    return name;
  }
}
