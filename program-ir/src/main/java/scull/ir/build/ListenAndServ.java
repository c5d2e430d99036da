package scull.ir.build;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.List;
import java.util.Set;
import scull.ir.Block;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.op.Optimizer;
import scull.ir.op.RpcOps;
import scull.ir.op.Slots;

/**
 * Makes a program a server of the classic runtime, which runs a block once all clients have sent.
 *
 * <pre>{@code
 * ListenAndServ.at(b, "127.0.0.1:6170").inputs(x).optimizerMode(false).serve(() ->
 *     b.op("scale").input("X", x).output("Out", y).attribute("scale", 10f).add());
 * }</pre>
 *
 * What clients send or receive must be declared outside the block.
 */
public final class ListenAndServ {
  /**
   * A server's block.
   *
   * @param params in optimizer mode each optimizer's parameter; otherwise what the block reads from
   *     outside
   * @param grads in optimizer mode their gradients, in the same order; otherwise the same as {@code
   *     params}
   */
  public record Served(
      Value.BlockRef block, ImmutableList<String> params, ImmutableList<String> grads) {}

  private static final DiagnosticType FAN_IN =
      DiagnosticType.error(
          "build-fan-in", "a server cannot wait for %d clients", "give a fan-in of 1 or more");

  private final ProgramBuilder program;
  private final String endpoint;
  private List<String> inputs = List.of();
  private int fanIn = 1;
  private boolean optimizerMode = true;

  private ListenAndServ(ProgramBuilder program, String endpoint) {
    this.program = program;
    this.endpoint = endpoint;
  }

  public static ListenAndServ at(ProgramBuilder program, String endpoint) {
    return new ListenAndServ(program, Endpoints.one(endpoint));
  }

  /** The variables that clients send. */
  @CanIgnoreReturnValue
  public ListenAndServ inputs(String... variables) {
    inputs = List.of(variables);
    return this;
  }

  /** How many clients each round waits for; 1 by default. */
  @CanIgnoreReturnValue
  public ListenAndServ fanIn(int clients) {
    if (clients < 1) {
      throw new UsageException(FAN_IN.with(clients));
    }
    fanIn = clients;
    return this;
  }

  /** Whether the block holds optimizer ops, as it does by default. See {@link Served}. */
  @CanIgnoreReturnValue
  public ListenAndServ optimizerMode(boolean value) {
    optimizerMode = value;
    return this;
  }

  /** Builds the block, and then adds the {@code listen_and_serv} op that runs it. */
  @CanIgnoreReturnValue
  public Served serve(Runnable body) {
    Value.BlockRef reference = program.block(body);
    program
        .op(RpcOps.LISTEN)
        .input(Slots.X, inputs)
        .attribute("endpoint", endpoint)
        .attribute("Fanin", fanIn)
        .attribute("optimize_blocks", new Value.BlockRefs(ImmutableList.of(reference.index())))
        .add();
    Block block = program.main().blocks().get(reference.index());
    if (optimizerMode) {
      List<Optimizer> optimizers =
          block.ops().stream().flatMap(op -> Optimizer.of(op).stream()).toList();
      return new Served(
          reference,
          optimizers.stream().map(Optimizer::parameter).collect(toImmutableList()),
          optimizers.stream().map(Optimizer::gradient).collect(toImmutableList()));
    }
    Set<String> own = block.vars().stream().map(Var::name).collect(toImmutableSet());
    ImmutableList<String> read =
        block.ops().stream()
            .flatMap(op -> op.inputNames().stream())
            .filter(name -> !own.contains(name))
            .distinct()
            .collect(toImmutableList());
    return new Served(reference, read, read);
  }
}
