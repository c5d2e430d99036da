package scull.ir.build;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.List;
import scull.ir.OpRole;
import scull.ir.Value;
import scull.ir.op.RpcOps;
import scull.ir.op.Slots;

/**
 * Receives variables from the classic runtime's servers: {@code Recv.from(b, "host:6170").add(y)}.
 */
public final class Recv {
  private final ProgramBuilder program;
  private final List<String> endpoints;
  private List<String> dummyInputs = List.of();
  private boolean barrier = true;

  private Recv(ProgramBuilder program, List<String> endpoints) {
    this.program = program;
    this.endpoints = endpoints;
  }

  /**
   * @param endpoints separated by commas: one for all variables, or one for each in order
   */
  public static Recv from(ProgramBuilder program, String endpoints) {
    return new Recv(program, Endpoints.parse(endpoints));
  }

  /** Variables that the recv only claims to read, so that it stays behind their writers. */
  @CanIgnoreReturnValue
  public Recv dummyInputs(String... variables) {
    dummyInputs = List.of(variables);
    return this;
  }

  /** Whether a {@code fetch_barrier} follows, which opens the next round. It does by default. */
  @CanIgnoreReturnValue
  public Recv barrier(boolean value) {
    barrier = value;
    return this;
  }

  /** Adds the ops, and gives the variables. */
  @CanIgnoreReturnValue
  public List<String> add(String... variables) {
    List<String> received = List.of(variables);
    Value map = Endpoints.map(RpcOps.RECV, endpoints, received);
    program.withRole(
        OpRole.RPC,
        () -> {
          program
              .op(RpcOps.RECV)
              .input(Slots.X, dummyInputs)
              .output(Slots.OUT, received)
              .attribute(RpcOps.ENDPOINT_MAP, map)
              .add();
          if (barrier) {
            Endpoints.barrier(program, RpcOps.FETCH_BARRIER, endpoints, List.of(), received);
          }
        });
    return received;
  }

  /**
   * Adds only the barrier. A new server waits for one from every client before it takes a send, so
   * a client that has nothing to receive first must run this once.
   */
  public void addBarrierAlone() {
    program.withRole(
        OpRole.RPC,
        () -> Endpoints.barrier(program, RpcOps.FETCH_BARRIER, endpoints, dummyInputs, List.of()));
  }
}
