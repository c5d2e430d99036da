package scull.passes.serve;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.FedIds;
import scull.ir.op.Lookup;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.op.RpcOps;
import scull.passes.Role;
import scull.passes.RolePass;

/**
 * Makes a program run with no server, also one that Paddle's own rewriter produced.
 *
 * <pre>
 * Outputs: [a, b] = distributed_lookup_table(Ids: [x, y], W: emb)        a = lookup_table(Ids: x, W: emb)
 * loss = mean(X: a)                                                 =&gt;   b = lookup_table(Ids: y, W: emb)
 * a@GRAD = mean_grad(...)                                                loss = mean(X: a)
 * distributed_push_sparse(...)
 * </pre>
 *
 * Communication goes, with the gradients that only it needed. An optimizer that moved to the
 * servers is not in the program, so it does not come back. Every table becomes a plain tensor. A
 * weight that the startup program only faked or received starts at zero, until it is loaded.
 */
public record LocalizeLookups() implements RolePass {
  static final DiagnosticType NOT_WHOLE =
      DiagnosticType.error(
          "not-whole",
          "this is a server's or a pipeline stage's program, so it holds only a part of the model",
          "give the program of a trainer that runs the whole model, or the one from before the rewrite");
  static final DiagnosticType BAD_PULL =
      DiagnosticType.error(
          "bad-pull",
          "a distributed_lookup_table op lacks its table, or an output for each of its ids",
          "the file is damaged or was edited: save the program again");

  static final DiagnosticType LAUNCHERS_OP =
      DiagnosticType.error(
          "launchers-op",
          "only Scull's launcher can carry out %s, so this trainer's program cannot be made local",
          "give the job's folder, or the model from before the rewrite");

  /** Whether a rewriter has been at the program. */
  public static boolean appliesTo(Program program) {
    return program.allOps().anyMatch(RpcOps::isRemote);
  }

  @Override
  public Role apply(Role role) {
    Program main = withoutCommunication(role.main()).mapOps(LocalizeLookups::local);
    Set<String> tables =
        main.allOps()
            .flatMap(op -> Lookup.forward(op).stream())
            .map(Lookup::table)
            .collect(toImmutableSet());
    return new Role(
        role.name(),
        withPlain(tables, main),
        withPlain(tables, localStartup(role.startup(), main)));
  }

  private static Program withoutCommunication(Program program) {
    if (!appliesTo(program)) {
      return program;
    }
    Dataflow flow = Dataflow.of(program);
    BitSet remote = new BitSet();
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      if (RpcOps.serves(op)) {
        throw new ScullException(NOT_WHOLE.with().at(index, op));
      }
      if (FedIds.needsLauncher(op) && !RpcOps.exchanges(op)) {
        throw new ScullException(LAUNCHERS_OP.with(op.type()).at(index, op));
      }
      remote.set(index, RpcOps.exchanges(op) || joinsReceivedSlices(flow, index));
    }
    BitSet roots = new BitSet();
    for (int index = 0; index < flow.size(); index++) {
      roots.set(index, !remote.get(index) && standsAlone(flow, index, remote));
    }
    BitSet kept = flow.withSources(roots);
    kept.andNot(remote);
    Program local = program.withRootOps(kept.stream().mapToObj(flow::op).toList());
    return new PruneBlocks().apply(local);
  }

  private static boolean joinsReceivedSlices(Dataflow flow, int index) {
    return flow.op(index).type().equals("concat")
        && flow.writes(index).stream().allMatch(flow::isPersistable)
        && flow.reads(index).stream()
            .map(name -> flow.before(index, name).writer())
            .allMatch(
                writer -> writer != Dataflow.ENTRY && flow.op(writer).type().equals(RpcOps.RECV));
  }

  /** Whether the op has a purpose other than to prepare what is sent. */
  private static boolean standsAlone(Dataflow flow, int index, BitSet remote) {
    Op op = flow.op(index);
    if (op.role().isBackward()) {
      return false;
    }
    if (flow.writes(index).stream().anyMatch(flow::isPersistable)) {
      return true;
    }
    List<Integer> readers =
        flow.writes(index).stream().flatMap(name -> flow.readers(name).stream()).toList();
    boolean isSentConstant =
        flow.reads(index).isEmpty() && !readers.isEmpty() && readers.stream().allMatch(remote::get);
    return !isSentConstant
        && (op.role() == OpRole.FORWARD
            || op.role() == OpRole.LOSS
            || op.role() == OpRole.UNSPECIFIED);
  }

  private static List<Op> local(Op op) {
    Optional<Pull> pull = Pull.of(op);
    if (pull.isEmpty()) {
      return List.of(
          Lookup.forward(op)
              .or(() -> Lookup.gradient(op))
              .map(Lookup::withoutRemoteMarks)
              .orElse(op));
    }
    if (!pull.get().isComplete()) {
      throw new ScullException(BAD_PULL.with());
    }
    return pull.get().lookups();
  }

  /** What the main program needs, and only a server used to supply, starts at zero. */
  private static Program localStartup(Program startup, Program main) {
    Dataflow local = Dataflow.of(withoutCommunication(startup));
    Edit edit = new Edit(local.program(), "");
    Set<String> filled = new HashSet<>();
    for (int index = 0; index < local.size(); index++) {
      if (local.op(index).type().equals(RemoteOps.FAKE_INIT)) {
        edit.remove(index);
      } else {
        filled.addAll(local.writes(index));
      }
    }
    Dataflow original = Dataflow.of(startup);
    Dataflow step = Dataflow.of(main);
    Emitter emit = edit.emitter(OpRole.FORWARD);
    for (Var var : startup.root().vars()) {
      String name = var.name();
      boolean isLost = !original.writers(name).isEmpty() && !filled.contains(name);
      if (isLost && var.tensor().isPresent() && !step.readers(name).isEmpty()) {
        emit.fill(name, 0);
      }
    }
    edit.prepend(emit.take());
    return edit.apply();
  }

  private static Program withPlain(Set<String> tables, Program program) {
    Edit edit = new Edit(program, "");
    tables.stream()
        .filter(edit::declares)
        .map(edit::var)
        .map(Var::densified)
        .forEach(edit::declare);
    return edit.apply();
  }
}
