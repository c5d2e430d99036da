package scull.job.tables;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Streams;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.VarType;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Lookup;
import scull.job.manifest.CoordinationEntry;
import scull.passes.sync.Exchange;
import scull.plan.DenseTable;
import scull.plan.IdLayout;
import scull.plan.Plan;
import scull.plan.ProgramPlan;
import scull.plan.SparseTable;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.serialization.tables.ServerTable;

/** Lays out the tables through which trainers talk to each other. */
final class Coordination {
  /**
   * The floats of a message. A mailbox holds that many for each server, so that the first holds it
   * whole.
   */
  private static final int MESSAGE = 16;

  private static final int HEADER_PER_VALUE = 24;

  /**
   * What is left for sparse rows, whose number varies. More than fits travels in further rounds.
   */
  private static final long ROOM_FOR_ROWS = 1 << 16;

  private static final long USUAL_BATCH = 512;
  private static final long USUAL_SEQUENCE = 2;
  private static final long LARGEST_OUTBOX = 1 << 24;

  private Coordination() {}

  static CoordinationEntry of(Plan plan, List<Trainer> trainers, int clients) {
    JobSpec spec = plan.spec();
    int first = plan.tableCount();
    boolean trades = spec.mode() == Mode.SYNC || spec.mode() == Mode.GEO;
    int outboxes = trades && spec.trainers() > 1 ? spec.trainers() : 0;
    return new CoordinationEntry(
        ids(first, clients),
        (long) MESSAGE * spec.servers(),
        ids(first + clients, outboxes),
        Math.min(
            LARGEST_OUTBOX, trainers.stream().mapToLong(Coordination::exchanged).max().orElse(0)));
  }

  static List<ServerTable> tables(CoordinationEntry layout) {
    return Streams.<ServerTable>concat(
            layout.mailboxes().stream()
                .map(id -> new ServerTable.Dense(id, "mailbox", layout.mailboxSize(), false)),
            layout.outboxes().stream()
                .map(id -> new ServerTable.Dense(id, "outbox", layout.outboxSize(), false)))
        .toList();
  }

  /** What a sync trainer has for one other, or a geo trainer for all. */
  private static long exchanged(Trainer trainer) {
    ProgramPlan plan = trainer.plan();
    if (plan.mode() == Mode.GEO) {
      return ROOM_FOR_ROWS + plan.trainedDense().stream().mapToLong(DenseTable::size).sum();
    }
    Dataflow flow = Dataflow.of(trainer.role().main());
    Map<String, Long> lists = joinedLists(plan);
    Map<String, String> dealt = Exchange.dealt(plan);
    int trainers = plan.spec().trainers();
    long floats = HEADER_PER_VALUE;
    for (Exchange exchange : trainer.exchanges()) {
      VarType type = flow.var(exchange.name()).orElseThrow().type();
      long values =
          lists.getOrDefault(
              exchange.name(), type.tensor().orElseThrow().elements().orElse(ROOM_FOR_ROWS));
      if (dealt.containsKey(exchange.name())) {
        // Keys do not fall evenly.
        values = (values + values / 4) / trainers;
      } else if (exchange.combination() == Exchange.Combination.SUM) {
        values = values / trainers;
      }
      floats +=
          HEADER_PER_VALUE + (type.kind() == VarType.Kind.SELECTED_ROWS ? ROOM_FOR_ROWS : values);
    }
    return floats;
  }

  /** The floats to expect in each list that trainers join. An outbox always travels whole. */
  private static Map<String, Long> joinedLists(ProgramPlan plan) {
    Dataflow flow = plan.model().flow();
    Map<String, Long> floats = new HashMap<>();
    for (SparseTable table : plan.sparse().values()) {
      long ids = 1;
      for (int op : requireNonNull(plan.model().embeddings().get(table.name())).lookups()) {
        TensorType type =
            flow.tensor(new Lookup(flow.op(op)).ids())
                .orElse(TensorType.of(DataType.INT64, TensorType.UNKNOWN));
        long ofSample =
            IdLayout.columns(type).orElse(type.rank() > 1 ? USUAL_SEQUENCE : 1)
                * (type.lodLevel() > 0 ? USUAL_SEQUENCE : 1);
        ids = Math.min(LARGEST_OUTBOX, ids + USUAL_BATCH * Math.min(LARGEST_OUTBOX, ofSample));
      }
      floats.put(plan.names().batchIds(table.name()), 2 * ids);
      floats.put(plan.names().batchCounts(table.name()), 2 * ids);
      floats.put(plan.names().batchRows(table.name()), ids * table.width());
    }
    return floats;
  }

  private static ImmutableList<Integer> ids(int first, int count) {
    return IntStream.range(first, first + count).boxed().collect(toImmutableList());
  }
}
