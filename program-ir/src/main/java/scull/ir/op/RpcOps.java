package scull.ir.op;

import com.google.common.collect.ImmutableSet;
import scull.ir.Op;

/**
 * The types of the ops through which classic roles and pipeline stages talk. {@link RemoteOps} has
 * the others.
 */
public final class RpcOps {
  public static final String RECV = "recv";
  public static final String SEND_BARRIER = "send_barrier";
  public static final String FETCH_BARRIER = "fetch_barrier";
  public static final String CHECKPOINT_NOTIFY = "checkpoint_notify";
  public static final String SPLIT_DENSE = "split_byref";
  public static final String SPLIT_SPARSE = "split_selected_rows";
  public static final String LISTEN = "listen_and_serv";
  public static final String STAGE_LISTEN = "heter_listen_and_serv";
  public static final String STAGE_SEND = "send_and_recv";

  /** The attribute that gives each variable of a send or a recv its server. */
  public static final String ENDPOINT_MAP = "epmap";

  private static final ImmutableSet<String> SERVING =
      ImmutableSet.of(LISTEN, STAGE_LISTEN, STAGE_SEND);
  private static final ImmutableSet<String> EXCHANGING =
      ImmutableSet.of(
          RemoteOps.PUSH,
          RemoteOps.SEND,
          WeightTrade.TYPE,
          RECV,
          SEND_BARRIER,
          FETCH_BARRIER,
          CHECKPOINT_NOTIFY,
          SPLIT_DENSE,
          SPLIT_SPARSE,
          "split_ids");

  private RpcOps() {}

  /** Whether only a rewriter writes such an op. */
  public static boolean isRemote(Op op) {
    return Pull.of(HotRows.asRemote(op)).isPresent() || exchanges(op) || serves(op);
  }

  /** Whether only a server or a pipeline stage has such an op. */
  public static boolean serves(Op op) {
    return SERVING.contains(op.type());
  }

  /** Whether a trainer has the op only to exchange gradients and weights. Pulls do not count. */
  public static boolean exchanges(Op op) {
    return EXCHANGING.contains(op.type());
  }
}
