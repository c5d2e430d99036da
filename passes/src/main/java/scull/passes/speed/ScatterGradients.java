package scull.passes.speed;

import static scull.ir.TensorType.UNKNOWN;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.analysis.Dataflow;
import scull.ir.analysis.Dataflow.Definition;
import scull.ir.diagnostic.Wording;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.BasicOps;
import scull.ir.op.Batched;
import scull.ir.op.Lookup;
import scull.ir.op.Slots;
import scull.ir.shape.SparseValues;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.plan.spec.Speedup;

/**
 * Adds the rows of a dense lookup's gradient straight to another term of the table's gradient.
 * Paddle would fill a whole table of zeros for each lookup, and then add the tables up.
 *
 * <pre>
 * a = lookup_table_grad(Ids: x, W: emb)        a = lookup_table_grad(...) {is_sparse: true}
 * d = scale(X: emb)                       =&gt;   g = scale(X: emb)
 * g = sum(X: [a, d])                           g = sum(X: [g, a])
 * </pre>
 */
public record ScatterGradients(Scope scope) implements SpeedPass {
  /** A smaller table is filled in about the time that a batch's rows take to be added. */
  private static final long FEWEST_ROWS = 50_000;

  @Override
  public Speedup speedup() {
    return Speedup.SCATTER_GRADIENTS;
  }

  @Override
  public String saving(Role before, Role after) {
    return "filling and adding a whole table for "
        + Wording.count(denseGradients(before) - denseGradients(after), "lookup");
  }

  private static long denseGradients(Role role) {
    return role.main().root().ops().stream().filter(ScatterGradients::isDenseGradient).count();
  }

  private static boolean isDenseGradient(Op op) {
    return Lookup.gradient(op).filter(lookup -> !lookup.hasSparseGradient()).isPresent();
  }

  @Override
  public Role apply(Role role) {
    Dataflow flow = Dataflow.of(role.main());
    if (role.main().root().ops().stream().noneMatch(op -> fillsLargeTable(flow, op))) {
      return role;
    }
    Rewrite rewrite = new Rewrite(flow, new Edit(role.main(), scope.prefix()));
    // From the end, so that a sum is met before those that it takes in.
    for (int index = flow.size() - 1; index >= 0; index--) {
      rewrite.scatterInto(index);
    }
    return rewrite.renamed.isEmpty() ? role : scope.with(role, rewrite.edit.apply());
  }

  private static boolean fillsLargeTable(Dataflow flow, Op op) {
    return isDenseGradient(op)
        && flow.tensor(new Lookup(op).table())
            .filter(table -> table.rank() == 2 && table.shape().get(0) >= FEWEST_ROWS)
            .isPresent();
  }

  private final class Rewrite {
    private final Dataflow flow;
    private final Edit edit;
    private final Tensors tensors;
    private final Set<Integer> seen = new HashSet<>();
    private final Set<Integer> renamed = new HashSet<>();

    Rewrite(Dataflow flow, Edit edit) {
      this.flow = flow;
      this.edit = edit;
      this.tensors = new Tensors(scope, flow);
    }

    void scatterInto(int sum) {
      if (!isSum(sum) || seen.contains(sum)) {
        return;
      }
      Set<Integer> sums = new HashSet<>();
      List<Definition> terms = termsOf(sum, sums);
      seen.addAll(sums);
      SparseValues sparse = SparseValues.of(flow.program());
      Optional<Definition> base =
          terms.stream().min((one, other) -> Boolean.compare(scatters(one), scatters(other)));
      String total = flow.op(sum).outputNames().get(0);
      if (base.isEmpty()
          || terms.stream().anyMatch(term -> sparse.contains(term.name()))
          || terms.stream().noneMatch(term -> scatters(term) && !term.equals(base.get()))
          || !isOnlyUsedBy(total, sum, sums, terms, base.get())
          || !renamed.add(base.get().writer())) {
        return;
      }
      List<String> names = new ArrayList<>(List.of(total));
      for (Definition term : terms) {
        if (term.equals(base.get())) {
          Op writer = flow.op(term.writer());
          edit.replace(
              term.writer(),
              List.of(writer.renameOutputs(name -> name.equals(term.name()) ? total : name)));
        } else {
          names.add(scatters(term) ? sparse(term.writer()) : term.name());
        }
      }
      sums.stream().filter(inner -> inner != sum).forEach(edit::remove);
      edit.replace(sum, List.of(Batched.mark(flow.op(sum).withInput(Slots.X, names))));
    }

    private boolean isSum(int index) {
      Op op = flow.op(index);
      return BasicOps.isSum(op)
          && !Batched.is(op)
          && Scope.isMovable(op)
          && op.outputNames().size() == 1;
    }

    /** What a sum adds up, through the sums that only it reads. Empty unless it alone reads all. */
    private List<Definition> termsOf(int outer, Set<Integer> sums) {
      List<Definition> terms = new ArrayList<>();
      Deque<Integer> pending = new ArrayDeque<>(List.of(outer));
      while (!pending.isEmpty()) {
        int sum = pending.pop();
        List<String> names = flow.op(sum).input(Slots.X);
        if (Set.copyOf(names).size() < names.size()
            || !names.stream().allMatch(name -> isOnlyReadBy(flow.before(sum, name), sum))) {
          return List.of();
        }
        sums.add(sum);
        for (String name : names) {
          Definition term = flow.before(sum, name);
          if (isSum(term.writer())) {
            pending.add(term.writer());
          } else {
            terms.add(term);
          }
        }
      }
      return terms;
    }

    private boolean isOnlyReadBy(Definition value, int sum) {
      return value.writer() != Dataflow.ENTRY
          && flow.readers(value).equals(List.of(sum))
          && Scope.isMovable(flow.op(value.writer()))
          && Scope.segment(flow.op(value.writer())).equals(Scope.segment(flow.op(sum)))
          && !scope.kept().contains(value.name())
          && !flow.isPersistable(value.name());
    }

    /** Whether the total's name is free for the base, and the other terms last until the sum. */
    private boolean isOnlyUsedBy(
        String total, int sum, Set<Integer> sums, List<Definition> terms, Definition base) {
      Set<Integer> writers = new HashSet<>(sums);
      for (Definition term : terms) {
        boolean isRenamed = term.equals(base) || scatters(term);
        if (isRenamed) {
          writers.add(term.writer());
        } else if (term.name().equals(total) || !flow.before(sum, term.name()).equals(term)) {
          return false;
        }
      }
      return !flow.isPersistable(total)
          && flow.readers(total).stream().allMatch(op -> op > sum || sums.contains(op))
          && flow.writers(total).stream().allMatch(op -> op > sum || writers.contains(op))
          && (base.name().equals(total) || !flow.writes(base.writer()).contains(total));
    }

    private boolean scatters(Definition term) {
      Op op = flow.op(term.writer());
      return fillsLargeTable(flow, op)
          && op.outputNames().size() == 1
          && tensors.of(new Lookup(op).outputGradient()).isPresent()
          && edit.tensor(new Lookup(op).ids()).dataType() == DataType.INT64;
    }

    /** Unlike a dense gradient, a sparse one would train the padding's row. */
    private String sparse(int index) {
      Op op = flow.op(index);
      Lookup lookup = new Lookup(op);
      TensorType table = edit.tensor(lookup.table());
      long width = table.shape().get(1);
      Emitter emit = edit.emitter(op.role());
      String ids = emit.reshape(lookup.ids(), UNKNOWN, 1);
      String rows = emit.reshape(lookup.outputGradient(), UNKNOWN, width);
      if (lookup.padding() != Lookup.NO_PADDING) {
        String padding = emit.constant(DataType.INT64, (double) lookup.padding(), 1, width);
        String pads = edit.temporary("pads", TensorType.of(DataType.BOOL, UNKNOWN, width));
        emit.applyInto(pads, Emitter.Binary.EQUAL, ids, padding);
        rows = emit.select(pads, emit.filled(rows, DataType.FLOAT32, width, 0), rows);
      }
      String result = edit.temporary("scattered", table);
      edit.declare(Var.of(result, VarType.of(VarType.Kind.SELECTED_ROWS, table)));
      emit.add(Lookup.sparseGradientOfVector(lookup.table(), ids, rows, result));
      edit.replace(index, emit.take().stream().map(each -> Scope.inPlaceOf(op, each)).toList());
      return result;
    }
  }
}
