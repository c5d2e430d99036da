package scull.passes.lookup;

import static com.google.common.collect.ImmutableMap.toImmutableMap;

import com.google.common.collect.ImmutableMap;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.Function;
import java.util.function.Predicate;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.IdGuard;
import scull.ir.op.Lookup;
import scull.ir.op.OpTraits;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.ProgramPlan;
import scull.plan.SparseTable;
import scull.plan.model.Embedding;
import scull.plan.model.Feed;
import scull.plan.model.Model;

/**
 * Stops the step at a computed id that a bounded table lacks, for which a server would make a row.
 *
 * <pre>
 * k = scale(X: x)                                   k = scale(X: x)
 * a = distributed_lookup_table(Ids: k, W: emb)  =>  unused = shard_index(X: k) {index_num: 100}
 *                                                   a = distributed_lookup_table(Ids: k, W: emb)
 * </pre>
 *
 * A local lookup stops by itself, and only learns to name its table. Ids that come from feeds get
 * no guard, since the reader has checked them.
 *
 * @param bounds the rows of each table whose pulls are guarded
 * @param limitOf what the reader holds a feed's values to
 */
public record GuardIds(
    Model model,
    String prefix,
    ImmutableMap<String, Long> bounds,
    Function<Feed, OptionalLong> limitOf)
    implements RolePass {
  public GuardIds(ProgramPlan plan) {
    this(
        plan.model(),
        plan.names().prefix(),
        plan.sparse().values().stream()
            .filter(SparseTable::bounded)
            .collect(toImmutableMap(SparseTable::name, SparseTable::rows)),
        Feed::limit);
  }

  @Override
  public Role apply(Role role) {
    Map<String, Long> limits = limits(Dataflow.of(role.main()));
    Edit edit = new Edit(role.main(), prefix);
    List<Op> ops = role.main().root().ops();
    for (int index = 0; index < ops.size(); index++) {
      Op op = ops.get(index);
      String table = Pull.of(op).map(Pull::table).orElse("");
      Long rows = bounds.get(table);
      if (rows == null) {
        continue;
      }
      Emitter emit = edit.emitter(op.role()).on(op.device());
      for (String ids : new LinkedHashSet<>(RemoteOps.ids(op))) {
        // What an update pulls, the forward pass has pulled before.
        if (!op.role().isUpdate() && limits.getOrDefault(ids, Long.MAX_VALUE) > rows) {
          emit.add(IdGuard.naming(guard(ids, rows, edit, emit), table, rows));
        }
      }
      List<Op> guards = emit.take();
      if (!guards.isEmpty()) {
        edit.insertBefore(index, guards);
      }
    }
    return role.withMain(withNamedLookups(edit.apply(), limits));
  }

  private static Op guard(String ids, long rows, Edit edit, Emitter emit) {
    TensorType type = edit.tensor(ids);
    boolean isColumn = type.rank() == 2 && type.shape().get(1) == 1;
    String column = isColumn ? ids : emit.reshape(ids, TensorType.UNKNOWN, 1);
    if (rows > IdGuard.LARGEST_BOUND) {
      // This turns each id within the table into 0, and leaves the others as they are.
      String bound = emit.constant(DataType.INT64, (double) rows, 1);
      String beyond = emit.cast(emit.apply(Emitter.Binary.AT_LEAST, column, bound), DataType.INT64);
      column =
          emit.apply(
              Emitter.Binary.MINIMUM, column, emit.apply(Emitter.Binary.MULTIPLY, column, beyond));
    }
    return IdGuard.guard(
        column,
        (int) Math.min(rows, IdGuard.LARGEST_BOUND),
        edit.temporary("unused", edit.tensor(column)));
  }

  private Program withNamedLookups(Program program, Map<String, Long> limits) {
    Predicate<Op> mayFail =
        op ->
            Lookup.forward(op)
                .filter(
                    lookup ->
                        rowsOf(lookup) > 0
                            && limits.getOrDefault(lookup.ids(), Long.MAX_VALUE) > rowsOf(lookup))
                .isPresent();
    if (program.allOps().noneMatch(mayFail)) {
      return program;
    }
    return program.mapOps(
        op ->
            List.of(
                mayFail.test(op)
                    ? IdGuard.naming(op, new Lookup(op).table(), rowsOf(new Lookup(op)))
                    : op));
  }

  private long rowsOf(Lookup lookup) {
    Embedding table = model.embeddings().get(lookup.table());
    return table == null ? 0 : table.rows();
  }

  /** For each variable that holds only values which the reader has checked, their bound. */
  private Map<String, Long> limits(Dataflow flow) {
    Map<String, Long> limits = new HashMap<>();
    for (Feed feed : model.feeds()) {
      DataType type = feed.type().dataType();
      if ((type == DataType.INT64 || type == DataType.INT32)
          && model.flow().writers(feed.name()).isEmpty()) {
        limitOf.apply(feed).ifPresent(limit -> limits.put(feed.name(), limit));
      }
    }
    // A stage receives what the model computes in an earlier one.
    for (Dataflow each : List.of(model.flow(), flow)) {
      for (Op op : each.program().root().ops()) {
        if (!OpTraits.has(op, OpTraits.Trait.REARRANGES) && !op.type().equals("unique")) {
          continue;
        }
        long limit = op.input(Slots.X).isEmpty() ? Long.MAX_VALUE : 0;
        for (String name : op.input(Slots.X)) {
          limit = Math.max(limit, limits.getOrDefault(name, Long.MAX_VALUE));
        }
        String result = op.output(Slots.OUT).stream().findFirst().orElse("");
        if (limit < Long.MAX_VALUE && each.writers(result).size() == 1) {
          limits.put(result, limit);
        }
      }
    }
    return limits;
  }
}
