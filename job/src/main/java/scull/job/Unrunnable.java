package scull.job;

import com.google.common.collect.ImmutableList;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.SourceLine;
import scull.ir.op.DataOps;
import scull.plan.model.Source;

/** Refuses the ops that need something which only the process that built the model has. */
final class Unrunnable {
  static final DiagnosticType REFUSED =
      DiagnosticType.error("unrunnable-op", "a job cannot run %s, which %s", "%3$s");

  private record Kind(Pattern types, String need, String remedy) {
    Kind(String types, String need, String remedy) {
      this(Pattern.compile(types), need, remedy);
    }
  }

  private static final Kind READER =
      new Kind(
          "create_\\w+_reader|read",
          "takes batches from a reader in the Python process that built the model",
          "build the model without the DataLoader or reader, or with iterable=True; the job feeds its paddle.static.data variables");
  private static final ImmutableList<Kind> KINDS =
      ImmutableList.of(
          new Kind(
              "py_func",
              "calls a function in the Python process that built the model",
              "write the function with Paddle's ops, or compute its result in the data, as a feed"),
          new Kind(
              "enqueue|dequeue|queue_generator",
              "uses a queue that another program serves",
              "feed the values through paddle.static.data"),
          new Kind(
              "c_(allreduce|reduce|comm_init|gen|sync|wait)\\w*|c_(allgather|broadcast|concat|embedding|scatter)"
                  + "|alltoall|send_v2|recv_v2|p_(send|recv)\\w*|gen_nccl_id",
              "belongs to collective training",
              "save the program of one machine, before Fleet or the auto-parallel engine rewrites it"),
          new Kind(
              "pull_(sparse|sparse_v2|box_sparse|box_extended_sparse|gpups_sparse)",
              "needs the servers of PSLib, BoxPS or GPUPS",
              "use paddle.static.nn.sparse_embedding in its place"));

  private Unrunnable() {}

  /** Reports the first op of each kind. */
  static void refuse(Source source, Diagnostics diagnostics) {
    Set<Kind> told = new HashSet<>();
    for (Program program : ImmutableList.of(source.main(), source.startup())) {
      Set<String> harmless = new HashSet<>();
      for (Block block : program.blocks()) {
        for (int index = 0; index < block.ops().size(); index++) {
          Op op = block.ops().get(index);
          if (harmless.contains(op.type())) {
            continue;
          }
          Optional<Kind> kind = kindOf(op);
          if (kind.isEmpty()) {
            harmless.add(op.type());
          } else if (!(kind.get().equals(READER) && givesWayToFeeds(op, block))
              && told.add(kind.get())) {
            String place = block.index() == 0 ? "" : "block " + block.index() + ", ";
            diagnostics.report(
                REFUSED
                    .with(op.type(), kind.get().need(), kind.get().remedy())
                    .at(place + SourceLine.describe(index, op)));
          }
        }
      }
    }
  }

  private static Optional<Kind> kindOf(Op op) {
    return READER.types().matcher(op.type()).matches()
        ? Optional.of(READER)
        : KINDS.stream().filter(kind -> kind.types().matcher(op.type()).matches()).findFirst();
  }

  /** {@link DataOps#remove} takes a reader out of block 0 if the program holds all of it. */
  private static boolean givesWayToFeeds(Op op, Block block) {
    return block.index() == 0
        && op.inputNames().stream()
            .allMatch(name -> block.vars().stream().anyMatch(var -> var.name().equals(name)));
  }
}
