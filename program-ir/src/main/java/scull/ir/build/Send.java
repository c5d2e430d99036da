package scull.ir.build;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.List;
import scull.ir.OpRole;
import scull.ir.Value;
import scull.ir.op.RemoteOps;
import scull.ir.op.RpcOps;
import scull.ir.op.Slots;

/** Sends variables to the classic runtime's servers: {@code Send.to(b, "host:6170").add(x)}. */
public final class Send {
  private final ProgramBuilder program;
  private final List<String> endpoints;
  private List<String> dummyOutputs = List.of();
  private boolean barrier = true;

  private Send(ProgramBuilder program, List<String> endpoints) {
    this.program = program;
    this.endpoints = endpoints;
  }

  /**
   * @param endpoints separated by commas: one for all variables, or one for each in order
   */
  public static Send to(ProgramBuilder program, String endpoints) {
    return new Send(program, Endpoints.parse(endpoints));
  }

  /** Variables that the send only claims to write, so that their readers stay behind it. */
  @CanIgnoreReturnValue
  public Send dummyOutputs(String... variables) {
    dummyOutputs = List.of(variables);
    return this;
  }

  /**
   * Whether a {@code send_barrier} follows, which lets the servers run their block. It does by
   * default.
   */
  @CanIgnoreReturnValue
  public Send barrier(boolean value) {
    barrier = value;
    return this;
  }

  public void add(String... variables) {
    Value map = Endpoints.map(RemoteOps.SEND, endpoints, List.of(variables));
    program.withRole(
        OpRole.RPC,
        () -> {
          program
              .op(RemoteOps.SEND)
              .input(Slots.X, variables)
              .output(Slots.OUT, dummyOutputs)
              .attribute(RpcOps.ENDPOINT_MAP, map)
              .add();
          if (barrier) {
            Endpoints.barrier(program, RpcOps.SEND_BARRIER, endpoints, dummyOutputs, List.of());
          }
        });
  }
}
