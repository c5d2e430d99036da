package scull.passes.rows;

import static java.util.Objects.requireNonNull;
import static scull.ir.TensorType.UNKNOWN;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.FedIds;
import scull.ir.op.HotRows;
import scull.ir.op.Lookup;
import scull.ir.op.OptimizerState;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.passes.ids.FedLists;
import scull.plan.KeptRows;
import scull.plan.ProgramPlan;
import scull.plan.Push;
import scull.plan.SparseTable;
import scull.plan.facts.RowFormat;
import scull.plan.spec.Speedup;

/**
 * Has an async trainer keep the rows that it has pulled, and train them at every step. A row's
 * change goes to the servers only after several updates, and others' changes come back then.
 *
 * <pre>
 *                                                     keys, at = distinct_ids(Ids: [x, y])
 * a, b = distributed_lookup_table(Ids: [x, y])        w, m = borrow_rows(Ids: keys)
 * ...                                            =>   a, b = split(X: gather(X: w, Index: at))
 * distributed_push_sparse(Ids: [x, y])                w2, m2 = adagrad(Param: w, Moment: m, ...)
 *                                                     return_rows(Ids: keys, X: [w2, m2])
 * </pre>
 *
 * It takes the tables that {@link KeptRows} allows, if one pull and one push serve all their
 * lookups, and the ids are fed. It leaves the others to {@link TrainRows}.
 */
public record KeepHotRows(ProgramPlan plan) implements SpeedPass {
  @Override
  public Speedup speedup() {
    return Speedup.KEEP_HOT_ROWS;
  }

  @Override
  public String saving(Role before, Role after) {
    long updates =
        after.main().root().ops().stream()
            .filter(op -> op.type().equals(HotRows.BORROW))
            .mapToLong(op -> op.integer(HotRows.UPDATES, 1))
            .min()
            .orElseThrow();
    return plan.spec().trainers() == 1
        ? "most pulls and pushes of a hot row"
        : (updates - 1) + " in " + updates + " pulls and pushes of a hot row";
  }

  @Override
  public Role apply(Role role) {
    if (plan.sparse().values().stream().noneMatch(table -> KeptRows.allows(plan, table))) {
      return role;
    }
    Dataflow flow = Dataflow.of(role.main());
    ListMultimap<Integer, Integer> traffic = ArrayListMultimap.create();
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      if (op.type().equals(RemoteOps.PULL) || op.type().equals(RemoteOps.PUSH)) {
        traffic.put(RemoteOps.tableId(op), index);
      }
    }
    Edit edit = new Edit(role.main(), plan.names().prefix());
    boolean changed = false;
    for (SparseTable table : plan.sparse().values()) {
      List<Integer> ops = traffic.get(table.id());
      if (ops.size() == 2 && suits(table, flow.op(ops.get(0)), flow.op(ops.get(1)))) {
        changed |= keep(table, flow, edit, ops.get(0), ops.get(1));
      }
    }
    return changed ? role.withMain(edit.apply()) : role;
  }

  private boolean suits(SparseTable table, Op pull, Op push) {
    return KeptRows.allows(plan, table)
        && Pull.of(pull).isPresent()
        && push.type().equals(RemoteOps.PUSH);
  }

  private Push pushOf(SparseTable table) {
    return requireNonNull(plan.pushes().get(table.name()));
  }

  private boolean keep(SparseTable table, Dataflow flow, Edit edit, int pulls, int pushes) {
    Op pull = flow.op(pulls);
    Op push = flow.op(pushes);
    Optional<List<String>> fed = FedLists.behind(flow, pulls, RemoteOps.ids(pull));
    Optional<Gradients> gradients = Gradients.of(push).inOrderOf(flow, pulls, pushes);
    if (fed.isEmpty() || gradients.isEmpty()) {
      return false;
    }
    Matrices forward = Matrices.of(edit, pull.role(), pull.device());
    Matrices listing = Matrices.of(edit, OpRole.BACKWARD, push.device());
    Matrices updating = Matrices.of(edit, OpRole.OPTIMIZE, push.device());
    RowOptimizer optimizer = RowOptimizer.of(plan, table, updating);

    String keys = edit.temporary("keys", TensorType.of(DataType.INT64, UNKNOWN, 1));
    String positions = edit.temporary("positions", TensorType.of(DataType.INT64, UNKNOWN));
    forward.emit().add(FedIds.distinct(fed.get(), keys, positions));
    List<String> parts = new ArrayList<>();
    for (int part = 0; part <= optimizer.state().size(); part++) {
      parts.add(edit.temporary("kept", Matrices.floats(table.width())));
    }
    forward.emit().add(borrow(table, optimizer, pull, push, keys).withOutput(Slots.OUT, parts));
    new BatchRead(
            forward,
            BatchRead.columns(forward, RemoteOps.ids(pull)),
            new Emitter.Distinct(keys, positions))
        .spreadAsTheyAre(flow, pulls, parts.get(0));
    edit.replace(pulls, forward.emit().take());

    String rows = listing.emit().concat(gradients.get().matrices(listing, table.width()));
    String gradient = updating.summed(rows, positions, parts.get(0), false);
    StoredRows.Block block = new StoredRows.Block(keys, "", List.of(), parts);
    Op back =
        Op.of(HotRows.RETURN)
            .withInput(Lookup.IDS, keys)
            .withInput(
                Slots.X, optimizer.stepInPlace(optimizer.current(block, parts.size()), gradient))
            .with("table_id", Value.of(table.id()))
            .withRole(OpRole.RPC);
    if (pushOf(table).counts().isPresent()) {
      RemoteOps.Counts counts = RemoteOps.counts(push);
      back =
          back.withInput("Shows", ofSamples(flow, edit, pushes, counts.shows()))
              .withInput("Clicks", ofSamples(flow, edit, pushes, counts.clicks()));
    }
    List<Op> ops = new ArrayList<>(listing.emit().take());
    ops.addAll(updating.emit().take());
    edit.replace(pushes, ops);
    edit.append(List.of(back));
    return true;
  }

  private Op borrow(SparseTable table, RowOptimizer optimizer, Op pull, Op push, String keys) {
    List<OptimizerState.Average> averages =
        new OptimizerState(optimizer.training().optimizer()).averages();
    List<Integer> parts = new ArrayList<>(List.of(0));
    List<Float> keeps = new ArrayList<>(List.of(1f));
    for (RowFormat.State state : optimizer.state()) {
      parts.add(1 + optimizer.format().state().indexOf(state));
      keeps.add(
          averages.stream()
              .filter(average -> average.slot().equals(state.slot()))
              .map(average -> (float) average.keeps())
              .findFirst()
              .orElse(1f));
    }
    Op op =
        Op.of(HotRows.BORROW)
            .withInput(Lookup.IDS, keys)
            .with("table_id", Value.of(table.id()))
            .with("slot", Value.of(RemoteOps.firstSlot(push)))
            .with(HotRows.PARTS, Value.ints(parts))
            .with(HotRows.KEEPS, Value.floats(keeps))
            .with(HotRows.UPDATES, Value.of(KeptRows.updates(plan, table)));
    return Pull.serving(Pull.withPadding(op, new Lookup(pull).padding()), pull);
  }

  /** The launcher knows the sample of each id, so counts need not be repeated for a joined list. */
  private static String ofSamples(Dataflow flow, Edit edit, int push, String counts) {
    int writer = flow.before(push, counts).writer();
    Optional<Lookup> repeat =
        writer == Dataflow.ENTRY ? Optional.empty() : Lookup.forward(flow.op(writer));
    if (repeat.isEmpty()
        || flow.writers(repeat.get().ids()).stream()
            .noneMatch(op -> flow.op(op).type().equals(FedIds.JOIN))) {
      return counts;
    }
    edit.remove(writer);
    return repeat.get().table();
  }
}
