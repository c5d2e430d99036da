package scull.passes.rows;

import static java.util.Objects.requireNonNull;
import static scull.plan.facts.RowFormat.SKIPPED_KEY;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Maps;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import scull.ir.Block;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.passes.StoredValues;
import scull.plan.ProgramPlan;
import scull.plan.Push;
import scull.plan.SparseTable;
import scull.plan.facts.RowFormat;
import scull.plan.model.Model;
import scull.plan.spec.Mode;

/**
 * Has the trainer run the user's optimizer on the rows of a batch, in the place of each push of
 * gradients to a table whose rows hold their state. The servers only add up the changes.
 *
 * <pre>
 *                                               keys, at = unique(X: concat(X: [x, y]))
 *                                               w, m = (stored rows of keys) + (their starts)
 * distributed_push_sparse(Ids: [x, y])     =>   g = (a@GRAD and b@GRAD, added up by at)
 *     of [a@GRAD, b@GRAD]                       w2, m2 = adagrad(Param: w, Moment: m, Grad: g)
 *                                               distributed_push_sparse(Ids: keys) of [w - w2, m - m2]
 * </pre>
 *
 * Sync trainers join their ids and gradients, and each updates its share of the keys. Any other
 * trainer uses the rows that its forward pass pulled, where those are of the same ids.
 */
public record TrainRows(ProgramPlan plan) implements RolePass {
  @Override
  public Role apply(Role role) {
    Dataflow flow = Dataflow.of(role.main());
    Edit main = new Edit(role.main(), plan.names().prefix());
    Edit startup = new Edit(role.startup(), plan.names().prefix());
    Map<Integer, SparseTable> tables = Maps.uniqueIndex(plan.sparse().values(), SparseTable::id);
    ListMultimap<String, Integer> pulls = ArrayListMultimap.create();
    List<Block> loops = new ArrayList<>();
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      Optional<SparseTable> pulled = ReadRows.pulledBy(plan, op);
      if (pulled.isPresent()) {
        pulls.put(pulled.get().name(), index);
      }
      SparseTable table =
          op.type().equals(RemoteOps.PUSH) ? tables.get(RemoteOps.tableId(op)) : null;
      if (table != null && table.format().isPresent() && RemoteOps.width(op) == table.width()) {
        new Update(plan, table, flow, index, main, startup)
            .write(pulls.get(table.name()), role.main().blocks().size() + loops.size())
            .ifPresent(loops::add);
      }
    }
    Program program = main.apply();
    List<Block> blocks = Stream.concat(program.blocks().stream(), loops.stream()).toList();
    return new Role(
        role.name(), loops.isEmpty() ? program : program.withBlocks(blocks), startup.apply());
  }

  /** Rewrites the push at {@code index}. */
  private static final class Update {
    private final ProgramPlan plan;
    private final SparseTable table;
    private final Push push;
    private final Dataflow flow;
    private final int index;
    private final Edit main;
    private final Edit startup;

    /** The ops of a trainer's own batch, of the update, and of its delivery, in this order. */
    private final Matrices listing;

    private final Matrices updating;
    private final Matrices sending;

    Update(ProgramPlan plan, SparseTable table, Dataflow flow, int index, Edit main, Edit startup) {
      this.plan = plan;
      this.table = table;
      this.push = requireNonNull(plan.pushes().get(table.name()));
      this.flow = flow;
      this.index = index;
      this.main = main;
      this.startup = startup;
      String device = flow.op(index).device();
      this.listing = Matrices.of(main, OpRole.BACKWARD, device);
      this.updating = Matrices.of(main, OpRole.OPTIMIZE, device);
      this.sending = Matrices.of(main, OpRole.RPC, device);
    }

    /** Gives the block of the loop that waits for new rows, unless the table admits them. */
    Optional<Block> write(List<Integer> pulls, int block) {
      Gradients written = Gradients.of(flow.op(index));
      RowOptimizer optimizer = RowOptimizer.of(plan, table, updating);
      optimizer.probes().declare(main, startup);
      boolean merged = optimizer.training().merged();
      // A stage's forward half is older than every other microbatch under way.
      boolean mayReuse =
          plan.mode() != Mode.SYNC && plan.spec().heter().isEmpty() && !merged && pulls.size() == 1;
      Optional<Gradients> asPulled =
          mayReuse ? written.inOrderOf(flow, pulls.get(0), index) : Optional.empty();

      Emitter.Distinct keys;
      StoredRows.Block rows;
      Optional<NewRows> created;
      if (asPulled.isPresent()) {
        Op pull = flow.op(pulls.get(0));
        Matrices forward = Matrices.of(main, pull.role(), pull.device());
        BatchRead read = BatchRead.of(forward, RemoteOps.ids(pull));
        keys = read.keys();
        StoredRows stored = new StoredRows(table, forward);
        rows = stored.read(trained(forward, keys.values()), optimizer.state(), true);
        created = create(rows, forward);
        read.spread(flow, pulls.get(0), stored.visible(rows, rows.parts().get(0)));
        main.replace(pulls.get(0), read.inPlaceOf(pull));
      } else {
        keys =
            merged
                ? new Emitter.Distinct(written.ids().get(0), "")
                : updating.distinct(
                    joined(
                        plan.names().batchIds(table.name()),
                        BatchRead.columns(listing, written.ids())));
        rows =
            new StoredRows(table, updating)
                .read(own(trained(updating, keys.values())), optimizer.state(), true);
        created = create(rows, sending);
      }

      Gradients gradients = asPulled.orElse(written);
      String weights = rows.parts().get(0);
      String gradient =
          merged
              ? written.rows().get(0)
              : updating.summed(
                  joined(
                      plan.names().batchRows(table.name()),
                      gradients.matrices(listing, table.width())),
                  keys.positions(),
                  weights,
                  false);
      RemoteOps.Counts counts = merged ? written.counts() : counts(gradients, keys, gradient);
      String change = change(optimizer, rows, gradient);
      List<Op> ops = new ArrayList<>();
      List.of(listing, updating, sending).forEach(each -> ops.addAll(each.emit().take()));
      main.replace(index, ops);

      // By the end of the step, the new rows of all its tables are on their way.
      Optional<Block> loop = created.map(each -> each.await(sending, plan.names().prefix(), block));
      if (loop.isPresent()) {
        pushing(sending).counted(rows.keys(), change, counts);
      } else {
        new Admission(new StoredRows(table, sending), pushing(sending)).write(rows, change, counts);
      }
      main.append(sending.emit().take());
      return loop;
    }

    private Optional<NewRows> create(StoredRows.Block rows, Matrices ops) {
      return table.format().orElseThrow().counting().admits()
          ? Optional.empty()
          : Optional.of(NewRows.create(table, rows, ops, pushing(ops)));
    }

    private RowPush pushing(Matrices ops) {
      return new RowPush(plan, table, RemoteOps.firstSlot(flow.op(index)), ops, startup);
    }

    /** Sync trainers join what has such a name. */
    private String joined(String name, List<String> parts) {
      TensorType first = main.tensor(parts.get(0));
      main.declare(
          Var.of(name, TensorType.of(first.dataType(), TensorType.UNKNOWN, first.shape().get(1))));
      listing.emit().concatInto(name, parts);
      return name;
    }

    /** No lookup reads a row that all of them pad with, and its gradient may well be NaN. */
    private String trained(Matrices ops, String keys) {
      Model model = plan.model();
      List<Long> paddings =
          requireNonNull(model.embeddings().get(table.name())).lookups().stream()
              .map(op -> new Lookup(model.flow().op(op)).padding())
              .distinct()
              .toList();
      return paddings.size() > 1 || paddings.contains(Lookup.NO_PADDING)
          ? keys
          : ops.where(
              ops.equal(keys, ops.key(paddings.get(0))),
              ops.repeated(ops.key(SKIPPED_KEY), keys),
              keys);
    }

    /** Every sync trainer has all the keys, and skips those that another one updates. */
    private String own(String keys) {
      if (plan.mode() != Mode.SYNC || plan.spec().trainers() == 1) {
        return keys;
      }
      TensorType single = TensorType.of(DataType.INT64, 1, 1);
      String pushers = StoredValues.declare(main, startup, plan.names().pushers(), single, 1);
      String pusher = StoredValues.declare(main, startup, plan.names().pusher(), single, 0);
      return updating.where(
          updating.equal(updating.remainder(keys, pushers), pusher),
          keys,
          updating.repeated(updating.key(SKIPPED_KEY), keys));
    }

    /**
     * The gradient of cvm has the counts in its first columns. Otherwise, and without an entry that
     * names them, each id is one show and no click.
     */
    private RemoteOps.Counts counts(Gradients gradients, Emitter.Distinct keys, String gradient) {
      if (table.countsShows()) {
        List<String> columns = updating.columns(gradient, List.of(1, 1, table.width() - 2));
        return new RemoteOps.Counts(columns.get(0), columns.get(1));
      }
      if (push.counts().isEmpty()) {
        String ones = updating.filled(keys.positions(), DataType.FLOAT32, 1, 1);
        String none = updating.zeros(keys.values(), 1);
        return new RemoteOps.Counts(updating.summed(ones, keys.positions(), none, false), none);
      }
      String byId = joined(plan.names().batchCounts(table.name()), gradients.countsById(listing));
      List<String> both =
          updating.eachColumn(
              updating.summed(byId, keys.positions(), updating.zeros(keys.values(), 2), false));
      return new RemoteOps.Counts(both.get(0), both.get(1));
    }

    /**
     * What the servers subtract. It is taken from the values as they were read, since subtracting
     * the start from the results would round with a bias.
     */
    private String change(RowOptimizer optimizer, StoredRows.Block rows, String gradient) {
      RowFormat format = optimizer.format();
      List<String> columns = new ArrayList<>(List.of(updating.zeros(rows.keys(), 1)));
      if (format.catchUp() != RowFormat.CatchUp.NONE) {
        columns.add(updating.minus(rows.lastSteps(), optimizer.probes().step(updating)));
      }
      List<String> before = rows.parts();
      List<String> after = optimizer.step(optimizer.current(rows, before.size()), gradient);
      columns.add(updating.minus(before.get(0), after.get(0)));
      for (RowFormat.State state : format.state()) {
        int part = 1 + optimizer.state().indexOf(state);
        columns.add(
            part > 0
                ? updating.minus(before.get(part), after.get(part))
                : updating.zeros(rows.keys(), table.width()));
      }
      return updating.sideBySide(columns);
    }
  }
}
