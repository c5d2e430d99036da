package scull.passes.classic;

import static java.util.stream.Collectors.joining;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Value;
import scull.ir.op.Lookup;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.op.RpcOps;
import scull.ir.op.Slots;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.Placement;
import scull.plan.classic.Slice;
import scull.plan.classic.Stored;

/** Builds the ops through which Paddle 1.8.5's trainers and servers talk. */
public final class Rpc {
  public static final String RECV = RpcOps.RECV;

  /** The attributes that hold endpoints, which are bound at launch. */
  public static final ImmutableList<String> ENDPOINT_ATTRIBUTES =
      ImmutableList.of("endpoint", "endpoints", RpcOps.ENDPOINT_MAP);

  private static final String TRAINER = "trainer_id";
  private static final String HEIGHTS = "height_sections";
  private static final int MOST_THREADS = 12;

  /** A variable, and the server that it goes to or comes from. */
  record Route(String name, int server) {}

  private Rpc() {}

  /** What stands for a server's address until launch. */
  public static String endpoint(int server) {
    return "server-" + server + ":0";
  }

  static Op send(List<Route> routes, int rank) {
    return rpc(RemoteOps.SEND, rank)
        .withInput(Slots.X, names(routes))
        .withOutput(Slots.OUT)
        .with(RpcOps.ENDPOINT_MAP, endpoints(routes));
  }

  static Op recv(List<Route> routes, int rank) {
    return rpc(RECV, rank)
        .withInput(Slots.X)
        .withOutput(Slots.OUT, names(routes))
        .with(RpcOps.ENDPOINT_MAP, endpoints(routes));
  }

  static Op sendBarrier(int servers, int rank) {
    return barrier(RpcOps.SEND_BARRIER, servers, rank);
  }

  static Op fetchBarrier(int servers, int rank) {
    return barrier(RpcOps.FETCH_BARRIER, servers, rank);
  }

  /** One pull of {@code [N, 1]} ids from a table's slices. */
  static Op pull(List<Lookup> lookups, List<Route> slices, List<Long> heights, int rank) {
    Op pull =
        Pull.withSlotsOf(rpc(RemoteOps.PULL, rank), lookups)
            .with("table_names", Value.texts(names(slices)))
            .with("endpoints", endpoints(slices))
            .with(HEIGHTS, Value.longs(heights));
    return Pull.withPadding(pull, lookups.get(0).padding()).withRole(OpRole.FORWARD);
  }

  /** Cuts a gradient into runs of so many rows. */
  static Op split(String gradient, boolean isSparse, List<Long> heights, List<String> parts) {
    Op split =
        isSparse
            ? Op.of(RpcOps.SPLIT_SPARSE).with(HEIGHTS, Value.longs(heights))
            : Op.of(RpcOps.SPLIT_DENSE)
                .with("sections", Value.ints(heights.stream().map(Math::toIntExact).toList()));
    return split.withInput(Slots.X, gradient).withOutput(Slots.OUT, parts);
  }

  /** Joins the pieces of a variable into one file on the trainer. */
  static Op recvSave(Stored stored, String path) {
    List<Stored.Piece> pieces = stored.distinctPieces();
    List<Route> routes =
        pieces.stream().map(piece -> new Route(piece.variable().name(), piece.server())).toList();
    return rpc("recv_save", 0)
        .with("file_path", Value.of(path))
        .with("shape", Value.longs(atLeastOneExtent(stored.type().shape())))
        .with("dtype", Value.of(stored.type().dataType().code()))
        .with("endpoints", endpoints(routes))
        .with("remote_varnames", Value.texts(names(routes)))
        .with(
            "slice_varnames",
            Value.texts(
                IntStream.range(0, pieces.size())
                    .mapToObj(index -> stored.name() + ".slice" + index)
                    .toList()))
        .with(
            "slice_shapes",
            Value.texts(
                pieces.stream()
                    .map(
                        piece ->
                            atLeastOneExtent(piece.shape()).stream()
                                .map(String::valueOf)
                                .collect(joining(",")))
                    .toList()));
  }

  /** Makes each of these servers run its checkpoint block. */
  static Op checkpointNotify(List<Integer> servers, String folder, String table) {
    return rpc(RpcOps.CHECKPOINT_NOTIFY, 0)
        .with(RpcOps.ENDPOINT_MAP, Value.texts(servers.stream().map(Rpc::endpoint).toList()))
        .with("dir", Value.of(folder))
        .with("lookup_table", Value.of(table));
  }

  /**
   * @param routes the block that each gradient sets off, as {@code name:block}
   */
  static Op listen(
      ClassicPlan plan,
      int server,
      List<String> inputs,
      List<Integer> blocks,
      List<String> routes,
      int checkpointBlock) {
    Value threads = Value.of(Math.min(MOST_THREADS, plan.spec().trainers()));
    return Op.of(RpcOps.LISTEN)
        .withInput(Slots.X, inputs)
        .with("endpoint", Value.of(endpoint(server)))
        .with("pserver_id", Value.of(server))
        .with("Fanin", Value.of(plan.spec().trainers()))
        .with("distributed_mode", Value.of(plan.isSync() ? 0 : 1))
        .with("optimize_blocks", new Value.BlockRefs(ImmutableList.copyOf(blocks)))
        .with("grad_to_block_id", Value.texts(routes))
        // The misspelling is Paddle's.
        .with("checkpint_block_id", Value.of(checkpointBlock))
        // Without barriers the receiving thread runs the update, and two at once would race.
        .with("rpc_send_thread_num", plan.isSync() ? threads : Value.of(1))
        .with("rpc_get_thread_num", threads)
        .with("rpc_prefetch_thread_num", threads)
        .withRole(OpRole.RPC);
  }

  static List<Route> routes(Placement placement, Function<Slice, String> name) {
    return placement.slices().stream()
        .map(slice -> new Route(name.apply(slice), slice.server()))
        .toList();
  }

  static List<String> names(List<Route> routes) {
    return routes.stream().map(Route::name).toList();
  }

  private static Op barrier(String type, int servers, int rank) {
    return rpc(type, rank)
        .withInput(Slots.X)
        .withOutput(Slots.OUT)
        .with(
            "endpoints", Value.texts(IntStream.range(0, servers).mapToObj(Rpc::endpoint).toList()));
  }

  private static Op rpc(String type, int rank) {
    return Op.of(type).with(TRAINER, Value.of(rank)).withRole(OpRole.RPC);
  }

  private static Value endpoints(List<Route> routes) {
    return Value.texts(routes.stream().map(route -> endpoint(route.server())).toList());
  }

  private static List<Long> atLeastOneExtent(List<Long> shape) {
    return shape.isEmpty() ? List.of(1L) : shape;
  }
}
