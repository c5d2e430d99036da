package scull.passes.ids;

import static scull.ir.TensorType.UNKNOWN;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Wording;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.FedIds;
import scull.ir.op.Lookup;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.plan.ProgramPlan;
import scull.plan.SparseTable;
import scull.plan.spec.Speedup;
import scull.plan.spec.WorkerFit;

/**
 * Gives the slots that stand side by side in a {@code concat} one list of ids, and pools their rows
 * in one segment sum. Their gradient is one gather.
 *
 * <pre>
 * a, b = distributed_lookup_table(Ids: [x, y])        ids, cells = join_ids(Ids: [x, y])
 * p = sequence_pool(X: a)                        =>   rows = distributed_lookup_table(Ids: ids)
 * q = reshape2(X: b)                                  wide = (rows, added up by cells)
 * z = concat(X: [p, q, dense])                        z = concat(X: [wide, dense])
 * </pre>
 *
 * @param kept the values that must still be computed
 */
public record PoolRows(ProgramPlan plan, Set<String> kept) implements SpeedPass {
  private static final String SPLIT = "concat_grad";
  private static final String GRADIENTS = Slots.gradientOf(Slots.X);

  @Override
  public Speedup speedup() {
    return Speedup.POOL_ROWS;
  }

  @Override
  public String saving(Role before, Role after) {
    List<Op> joins =
        after.main().root().ops().stream().filter(op -> op.type().equals(FedIds.JOIN)).toList();
    int slots = joins.stream().mapToInt(op -> RemoteOps.ids(op).size()).sum();
    return Wording.count(slots, "slot") + " in " + Wording.count(joins.size(), "segment sum");
  }

  @Override
  public Role apply(Role role) {
    if (!WorkerFit.launcherSteps(plan.spec())) {
      return role;
    }
    Rewrite rewrite = new Rewrite(role);
    for (int index = 0; index < rewrite.flow.size(); index++) {
      if (rewrite.flow.op(index).type().equals(SPLIT)) {
        rewrite.pool(index);
      }
    }
    return rewrite.pulled.isEmpty() ? role : role.withMain(rewrite.finish().apply());
  }

  /** What stands for some slots in a pull or a push. */
  private record Joined(List<PooledSlot> slots, Op join, String rows) {
    String ids() {
      return join.output(Slots.OUT).get(0);
    }
  }

  private final class Rewrite {
    private final Dataflow flow;
    private final RemoteLists lists;
    private final Edit edit;
    private final ListMultimap<Integer, Joined> pulled =
        MultimapBuilder.treeKeys().arrayListValues().build();
    private final ListMultimap<Integer, Joined> pushed =
        MultimapBuilder.treeKeys().arrayListValues().build();
    private final Map<Integer, SparseTable> tables = new HashMap<>();

    Rewrite(Role role) {
      this.flow = Dataflow.of(role.main());
      this.lists = new RemoteLists(flow);
      this.edit = new Edit(role.main(), plan.names().prefix());
      plan.sparse().values().forEach(table -> tables.put(table.id(), table));
    }

    void pool(int split) {
      List<String> inputs = flow.op(split).input(Slots.X);
      List<String> gradients = flow.op(split).output(GRADIENTS);
      Optional<Integer> found = concatOf(split);
      if (found.isEmpty() || gradients.size() != inputs.size()) {
        return;
      }
      int concat = found.get();
      List<Optional<PooledSlot>> slots =
          IntStream.range(0, inputs.size())
              .mapToObj(
                  at ->
                      PooledSlot.find(
                          flow, lists, kept, concat, split, inputs.get(at), gradients.get(at)))
              .toList();
      Emitter forward = edit.emitter(flow.op(concat).role()).on(flow.op(concat).device());
      Emitter backward = edit.emitter(OpRole.BACKWARD).on(flow.op(split).device());
      List<String> newInputs = new ArrayList<>();
      List<String> newGradients = new ArrayList<>();
      int first = 0;
      while (first < inputs.size()) {
        List<PooledSlot> run = runAt(slots, first);
        if (run.size() > 1 && keepsCounts(run)) {
          TensorType wide = floats(run.size() * run.get(0).width());
          newGradients.add(edit.temporary("wide_gradient", wide));
          newInputs.add(join(run, forward, backward, newGradients.get(newGradients.size() - 1)));
          first += run.size();
        } else {
          int end = first + Math.max(1, run.size());
          newInputs.addAll(inputs.subList(first, end));
          newGradients.addAll(gradients.subList(first, end));
          first = end;
        }
      }
      if (newInputs.size() < inputs.size()) {
        forward.add(flow.op(concat).withInput(Slots.X, newInputs));
        edit.replace(concat, forward.take());
        List<Op> ops = new ArrayList<>(backward.take());
        ops.add(
            0, flow.op(split).withInput(Slots.X, newInputs).withOutput(GRADIENTS, newGradients));
        edit.replace(split, ops);
      }
    }

    /** The op that this one differentiates, if it puts distinct matrices side by side. */
    private Optional<Integer> concatOf(int split) {
      List<String> inputs = flow.op(split).input(Slots.X);
      if (inputs.size() < 2 || Set.copyOf(inputs).size() < inputs.size() || !isAcross(split)) {
        return Optional.empty();
      }
      return flow.readers(inputs.get(0)).stream()
          .filter(op -> op < split && flow.op(op).type().equals("concat") && isAcross(op))
          .filter(op -> flow.op(op).input(Slots.X).equals(inputs))
          .findFirst();
    }

    private boolean isAcross(int op) {
      return Math.abs(flow.op(op).integer("axis", 0)) == 1
          && flow.op(op).input("AxisTensor").isEmpty();
    }

    /** The slots from there on that share their pull and their push. */
    private List<PooledSlot> runAt(List<Optional<PooledSlot>> slots, int first) {
      List<PooledSlot> run = new ArrayList<>();
      for (Optional<PooledSlot> slot : slots.subList(first, slots.size())) {
        if (slot.isEmpty()
            || (!run.isEmpty()
                && (slot.get().pull() != run.get(0).pull()
                    || slot.get().push() != run.get(0).push()))) {
          break;
        }
        run.add(slot.get());
      }
      return run;
    }

    /**
     * A push has one set of shows for all its lists, and a joined list needs one show for each id.
     * Servers that apply a rule also store each list's number with its rows.
     */
    private boolean keepsCounts(List<PooledSlot> run) {
      Op push = flow.op(run.get(0).push());
      SparseTable table = tableOf(push);
      List<Long> slots = push.integers("slots");
      long numbers =
          run.stream()
              .map(slot -> slots.get(lists.placeOf(slot.push(), slot.pushed()).orElseThrow()))
              .distinct()
              .count();
      boolean isWhole = run.size() == RemoteOps.gradients(push).size() - markers(push);
      return (!isCounted(push) || (isWhole && markers(push) == 0))
          && (numbers == 1 || table.format().isPresent());
    }

    private long markers(Op push) {
      return RemoteOps.ids(push).subList(0, RemoteOps.gradients(push).size()).stream()
          .filter(flow::isPersistable)
          .count();
    }

    private SparseTable tableOf(Op op) {
      return Objects.requireNonNull(tables.get(RemoteOps.tableId(op)));
    }

    private boolean isCounted(Op push) {
      return Objects.requireNonNull(plan.pushes().get(tableOf(push).name())).counts().isPresent();
    }

    /** Gives the matrix that takes the place of these slots. */
    private String join(List<PooledSlot> run, Emitter forward, Emitter backward, String gradient) {
      PooledSlot any = run.get(0);
      long width = any.width();
      TensorType vector = TensorType.of(DataType.INT64, UNKNOWN);
      String cells = edit.temporary("cells", vector);
      String shape = edit.temporary("shape", floats(width));
      Op join =
          Op.of(FedIds.JOIN)
              .withInput(Lookup.IDS, run.stream().map(PooledSlot::ids).toList())
              .withOutput(
                  Slots.OUT, edit.temporary("ids", TensorType.of(DataType.INT64, UNKNOWN, 1)))
              .withOutput(FedIds.CELLS, cells)
              .withOutput(FedIds.SHAPE, shape)
              .with(FedIds.WIDTH, Value.of(Math.toIntExact(width)))
              .withRole(OpRole.FORWARD);
      if (isCounted(flow.op(any.push()))) {
        join = join.withOutput(FedIds.SAMPLES, edit.temporary("samples", vector));
      }
      boolean isMatrix =
          new Lookup(new Pull(flow.op(any.pull())).lookups().get(0)).dropsLastExtent();
      String rows =
          edit.temporary(
              "rows",
              isMatrix ? floats(width) : TensorType.of(DataType.FLOAT32, UNKNOWN, 1, width));
      pulled.put(any.pull(), new Joined(run, join, rows));

      String pooled = edit.temporary("pooled", floats(width));
      forward.add(
          Lookup.sparseGradientOfVector(shape, cells, rows, pooled)
              .with("is_sparse", Value.of(false)));
      String byCell = backward.reshape(gradient, UNKNOWN, width);
      pushed.put(any.push(), new Joined(run, join, gathered(backward, byCell, cells)));
      run.forEach(slot -> slot.between().forEach(edit::remove));
      return forward.reshape(pooled, UNKNOWN, run.size() * width);
    }

    private String gathered(Emitter emit, String matrix, String positions) {
      String rows = edit.temporary("gathered", floats(edit.tensor(matrix).shape().get(1)));
      emit.add(
          Op.of("lookup_table_v2")
              .withInput(Lookup.TABLE, matrix)
              .withInput(Lookup.IDS, positions)
              .withOutput(Slots.OUT, rows)
              .with(Lookup.PADDING, Value.of(Lookup.NO_PADDING)));
      return rows;
    }

    Edit finish() {
      pulled
          .asMap()
          .forEach((index, lists) -> edit.replace(index, pull(index, List.copyOf(lists))));
      pushed
          .asMap()
          .forEach((index, lists) -> edit.replace(index, push(index, List.copyOf(lists))));
      return edit;
    }

    private List<Op> pull(int index, List<Joined> lists) {
      Op pull = flow.op(index);
      Set<String> gone = new HashSet<>();
      lists.forEach(list -> list.slots().forEach(slot -> gone.add(slot.pulled())));
      Map<String, String> ids = new LinkedHashMap<>();
      List<String> outputs = new Pull(pull).outputs();
      lists.forEach(list -> ids.put(list.rows(), list.ids()));
      IntStream.range(0, outputs.size())
          .filter(slot -> !gone.contains(outputs.get(slot)))
          .forEach(slot -> ids.put(outputs.get(slot), RemoteOps.ids(pull).get(slot)));
      List<Op> ops = new ArrayList<>(lists.stream().map(Joined::join).toList());
      ops.add(
          Pull.withSlots(
              pull, new Pull(pull).table(), List.copyOf(ids.values()), List.copyOf(ids.keySet())));
      return ops;
    }

    /** A joined list takes the place of the first of its slots. */
    private List<Op> push(int index, List<Joined> lists) {
      Op push = flow.op(index);
      Map<String, Joined> owners = new HashMap<>();
      lists.forEach(list -> list.slots().forEach(slot -> owners.put(slot.pushed(), list)));
      List<String> ids = new ArrayList<>(RemoteOps.ids(push));
      List<String> rows = push.outputNames();
      Set<String> placed = new HashSet<>();
      List<Integer> slots = new ArrayList<>();
      for (int slot = 0; slot < ids.size() - 1; slot++) {
        Joined owner = owners.get(rows.get(slot));
        if (owner == null) {
          slots.add(slot);
        } else if (placed.add(owner.ids())) {
          slots.add(slot);
          ids.set(slot, owner.ids());
          rows.set(slot, owner.rows());
        }
      }
      Op result =
          RemoteOps.withSlots(push.withInput(Lookup.IDS, ids).withOutput("Outputs", rows), slots);
      Emitter emit = edit.emitter(OpRole.BACKWARD).on(push.device());
      for (String samples : lists.get(0).join().output(FedIds.SAMPLES)) {
        for (String counts : List.of("Shows", "Clicks")) {
          String column = emit.reshape(push.input(counts).get(0), UNKNOWN, 1);
          result = result.withInput(counts, gathered(emit, column, samples));
        }
      }
      List<Op> ops = new ArrayList<>(emit.take());
      ops.add(result);
      return ops;
    }
  }

  private static TensorType floats(long width) {
    return TensorType.of(DataType.FLOAT32, UNKNOWN, width);
  }
}
