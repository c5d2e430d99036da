package scull.ir.op;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.stream.Stream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Value;

/** Builds the ops that talk to Paddle's table servers. */
public final class RemoteOps {
  public static final String PULL = "distributed_lookup_table";
  public static final String PUSH = "distributed_push_sparse";
  public static final String SEND = "send";
  public static final String FAKE_INIT = "fake_init";
  public static final String IS_TEST = "is_test";

  /** The padding of the pulls and pushes of distinct keys. The launcher reserves it. */
  public static final long SKIPPED_KEY = 7_391_640_528_173_998_080L;

  private static final String TABLE_ID = "table_id";
  private static final String SLOTS = "slots";
  private static final String OUTPUTS = Pull.OUTPUTS;
  private static final Value FLOAT32 = Value.of(DataType.FLOAT32.code());

  /** Ids, with the gradient of the rows that they looked up. */
  public record PushedSlot(String ids, String gradient, int slot) {}

  /** The per-sample counts that go with a push. One row stands for "shown once, not clicked". */
  public record Counts(String shows, String clicks) {}

  private RemoteOps() {}

  /** One pull for lookups that agree in table, version, padding and device. */
  public static Op pull(int tableId, List<Lookup> lookups, boolean isTest) {
    Lookup first = lookups.get(0);
    return Pull.withPadding(Pull.withSlotsOf(pullFrom(tableId), lookups), first.padding())
        .with(Pull.VERSION, Value.of(first.version()))
        .with(Lookup.DISTRIBUTED, Value.of(first.isDistributed()))
        .with(IS_TEST, Value.of(isTest))
        .withRole(OpRole.FORWARD)
        .onDevice(first.op().device());
  }

  /** A pull of {@code [N, 1]} ids into {@code [N, width]} rows, without padding. */
  public static Op pull(int tableId, String table, List<String> ids, List<String> outputs) {
    return Pull.withSlots(pullFrom(tableId), table, ids, outputs);
  }

  private static Op pullFrom(int tableId) {
    return Op.of(PULL).with(TABLE_ID, Value.of(tableId)).with("dtype", FLOAT32);
  }

  /** Paddle lists the gradients as outputs, but reads them. */
  public static Op push(
      int tableId, int width, long padding, boolean cvm, List<PushedSlot> slots, Counts counts) {
    return Op.of(PUSH)
        .withInput(Lookup.IDS, slots.stream().map(PushedSlot::ids).toList())
        .withInput("Shows", counts.shows())
        .withInput("Clicks", counts.clicks())
        .withOutput(OUTPUTS, slots.stream().map(PushedSlot::gradient).toList())
        .with(TABLE_ID, Value.of(tableId))
        .with("size", Value.of(width))
        .with(Lookup.PADDING, Value.of(padding))
        .with("use_cvm_op", Value.of(cvm))
        .with(SLOTS, Value.ints(slots.stream().map(PushedSlot::slot).toList()))
        .with("dtype", FLOAT32)
        .withRole(OpRole.RPC);
  }

  /** A push of only these of its slots, and of the empty one at its end. */
  public static Op withSlots(Op push, List<Integer> slots) {
    List<Integer> kept = Stream.concat(slots.stream(), Stream.of(ids(push).size() - 1)).toList();
    List<Long> numbers = push.integers(SLOTS);
    return push.withInput(Lookup.IDS, kept.stream().map(ids(push)::get).toList())
        .withOutput(OUTPUTS, kept.stream().map(push.output(OUTPUTS)::get).toList())
        .with(SLOTS, Value.ints(kept.stream().map(slot -> numbers.get(slot).intValue()).toList()));
  }

  /** No names travel: the tensors are joined in this order, which must be the table's. */
  public static Op sendDense(int tableId, String context, List<String> tensors) {
    return Op.of(SEND)
        .withInput(Slots.X, tensors)
        .withOutput(Slots.OUT, List.of())
        .with(TABLE_ID, Value.of(tableId))
        .with("is_sparse", Value.of(0))
        .with("send_varnames", Value.texts(List.of(context)))
        .withRole(OpRole.RPC);
  }

  /** Gives a variable its shape but no memory. */
  public static Op fakeInit(String name, List<Long> shape) {
    return Op.of(FAKE_INIT)
        .withOutput(Slots.OUT, name)
        .with("shape", Value.longs(shape))
        .withRole(OpRole.FORWARD);
  }

  /** The table that a pull, push or send addresses. */
  public static int tableId(Op op) {
    return (int) op.integer(TABLE_ID, 0);
  }

  /** The gradients of a push, without the last slot, which is empty. */
  public static ImmutableList<String> gradients(Op push) {
    ImmutableList<String> all = push.output(OUTPUTS);
    return all.subList(0, Math.max(0, all.size() - 1));
  }

  /**
   * Whether a pull or a push only serves to make new rows, which is rare once a table's keys have
   * come. Such a push counts nothing as shown.
   */
  public static boolean makesRows(Op op) {
    return new Lookup(op).padding() == SKIPPED_KEY
        && (op.type().equals(PULL)
            ? op.role() == OpRole.RPC
            : op.input("Shows").equals(op.input("Clicks")));
  }

  /** The values in each row of a push. */
  public static int width(Op push) {
    return (int) push.integer("size", 0);
  }

  public static Counts counts(Op push) {
    return new Counts(push.input("Shows").get(0), push.input("Clicks").get(0));
  }

  /** The number that servers store with the rows of a push's first list. */
  public static int firstSlot(Op push) {
    return push.integers(SLOTS).get(0).intValue();
  }

  /** The ids of a pull or push. */
  public static ImmutableList<String> ids(Op op) {
    return op.input(Lookup.IDS);
  }
}
