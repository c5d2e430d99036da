package scull.passes.ids;

import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Wording;
import scull.ir.edit.Edit;
import scull.ir.op.FedIds;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.plan.ProgramPlan;
import scull.plan.spec.Speedup;
import scull.plan.spec.WorkerFit;

/**
 * Has the launcher find the distinct keys of fed ids, which it does sooner than Paddle's op, and
 * while the step before is still computing.
 *
 * <pre>
 * all = concat(X: [skipped, x, y])
 * keys, at = unique(X: all)          =>   keys, at = distinct_ids(Ids: [x, y])
 * </pre>
 */
public record FeedKeys(ProgramPlan plan) implements SpeedPass {
  @Override
  public Speedup speedup() {
    return Speedup.FEED_KEYS;
  }

  @Override
  public String saving(Role before, Role after) {
    int moved = (int) (count(after) - count(before));
    return Wording.count(moved, "unique op") + ", whose work is done ahead of the step";
  }

  private static long count(Role role) {
    return role.main().root().ops().stream()
        .filter(op -> op.type().equals(FedIds.DISTINCT))
        .count();
  }

  @Override
  public Role apply(Role role) {
    if (!WorkerFit.launcherSteps(plan.spec())) {
      return role;
    }
    Dataflow flow = Dataflow.of(role.main());
    Edit edit = new Edit(role.main(), plan.names().prefix());
    boolean changed = false;
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      // The keys of an update may be those of all sync trainers.
      if (op.type().equals("unique") && !op.role().isUpdate()) {
        changed |= feed(flow, edit, index);
      }
    }
    return changed ? role.withMain(edit.apply()) : role;
  }

  private boolean feed(Dataflow flow, Edit edit, int unique) {
    Op op = flow.op(unique);
    Optional<Integer> flat = source(flow, unique, "reshape2");
    Optional<Integer> joined = flat.flatMap(reader -> source(flow, reader, "concat"));
    List<Integer> readers = flow.readers(op.output(Slots.OUT).get(0));
    if (joined.isEmpty()
        || source(flow, joined.get(), "fill_constant").filter(at -> skips(flow.op(at))).isEmpty()
        || readers.size() != 1
        || !flow.op(readers.get(0)).type().equals("reshape2")) {
      return false;
    }
    List<String> lists = flow.op(joined.get()).input(Slots.X);
    Optional<List<String>> fed =
        FedLists.behind(flow, joined.get(), lists.subList(1, lists.size()));
    if (fed.isEmpty()) {
      return false;
    }
    String keys = flow.op(readers.get(0)).output(Slots.OUT).get(0);
    edit.replace(unique, List.of(FedIds.distinct(fed.get(), keys, op.output("Index").get(0))));
    List.of(flat.get(), joined.get(), readers.get(0)).forEach(edit::remove);
    return true;
  }

  private static boolean skips(Op constant) {
    return constant.text("str_value").equals(Long.toString(RemoteOps.SKIPPED_KEY));
  }

  /** The op of this type that made an op's first input, if Scull added it. */
  private Optional<Integer> source(Dataflow flow, int reader, String type) {
    return flow.op(reader)
        .firstInput(Slots.X)
        .filter(name -> name.startsWith(plan.names().prefix()))
        .map(name -> flow.before(reader, name).writer())
        .filter(writer -> writer != Dataflow.ENTRY && flow.op(writer).type().equals(type));
  }
}
