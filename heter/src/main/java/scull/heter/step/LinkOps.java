package scull.heter.step;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableMap;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Value;
import scull.ir.op.RpcOps;
import scull.ir.op.Slots;

/** The ops through which stages talk to their neighbours. */
public final class LinkOps {
  public static final String SEND = RpcOps.STAGE_SEND;
  public static final String LISTEN = RpcOps.STAGE_LISTEN;

  /** Marks where a message arrives, between the passes transfer and cut. Paddle never sees it. */
  public static final String RECEIVE = "pipeline_receive";

  /** The runtime makes this variable, and routes each message by it. */
  public static final String MICROBATCH = "microbatch_id";

  /** By op type, the attributes that hold an address or a rank, which the launcher fills in. */
  public static final ImmutableMap<String, ImmutableMap<String, String>> BINDING_SITES =
      ImmutableMap.of(
          LISTEN, ImmutableMap.of("endpoint", "own_address"),
          SEND,
              ImmutableMap.of(
                  "next_endpoints",
                  "next_addresses",
                  "previous_endpoints",
                  "previous_addresses",
                  "trainer_id",
                  "replica"));

  private static final String MESSAGE = "message_name";

  private LinkOps() {}

  /** The receiver tells the direction from the words in this name. */
  public static String message(int from, int to) {
    return direction(from, to) + "_" + from + "_" + to;
  }

  public static String direction(int from, int to) {
    return from < to ? "forward" : "backward";
  }

  public static Op send(int from, int to, List<String> payload) {
    return Op.of(SEND)
        .withInput(Slots.X, payload)
        .withOutput(Slots.OUT, List.of())
        .with("mode", Value.of(direction(from, to)))
        .with(MESSAGE, Value.of(message(from, to)))
        .with(
            "send_var_name",
            Value.texts(Stream.concat(payload.stream(), Stream.of(MICROBATCH)).toList()))
        .with("recv_var_name", Value.texts(List.of()))
        .with("next_endpoints", Value.texts(List.of()))
        .with("previous_endpoints", Value.texts(List.of()))
        .with("trainer_id", Value.of(0))
        .withRole(OpRole.RPC);
  }

  public static Op receive(int from, int to, List<String> payload) {
    return Op.of(RECEIVE)
        .withOutput(Slots.OUT, payload)
        .with(MESSAGE, Value.of(message(from, to)))
        .withRole(OpRole.RPC);
  }

  /** Whether this is the op at which a stage's backward half starts. */
  public static boolean turnsBack(Op op, int stage) {
    return op.type().equals(RECEIVE) && op.text(MESSAGE).equals(message(stage + 1, stage));
  }

  /**
   * Paddle ignores the outputs. They tell an analysis which variables arrive.
   *
   * @param messages a name for each block from 1 on, as Paddle demands
   * @param fanIn the processes of the stage before
   */
  public static Op listen(List<String> messages, int halves, int fanIn, List<String> received) {
    return Op.of(LISTEN)
        .withInput(Slots.X, List.of())
        .withOutput(Slots.OUT, received)
        .with("endpoint", Value.of(""))
        .with("fanin", Value.of(fanIn))
        .with(
            "message_to_block_id",
            Value.texts(
                IntStream.range(0, messages.size())
                    .mapToObj(i -> messages.get(i) + ":" + (i + 1))
                    .toList()))
        .with(
            "optimize_blocks",
            new Value.BlockRefs(
                IntStream.rangeClosed(1, halves).boxed().collect(toImmutableList())))
        .withRole(OpRole.RPC);
  }
}
