package scull.report.inspect;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableListMultimap;
import com.google.common.collect.ImmutableSet;
import java.util.Collection;
import java.util.List;
import java.util.OptionalLong;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;
import scull.report.inspect.Inspection.Table;
import scull.report.inspect.Inspection.Tensor;

/** Finds embedding tables by the ops that look rows up in them. */
final class Tables {
  private static final ImmutableSet<String> LOCAL_LOOKUPS =
      ImmutableSet.of(
          "lookup_table",
          "lookup_table_v2",
          "lookup_table_dequant",
          "c_embedding",
          "fused_embedding_seq_pool");

  private static final ImmutableSet<String> PULLS =
      ImmutableSet.of(
          RemoteOps.PULL, "pull_sparse", "pull_sparse_v2", "pull_box_sparse", "pull_gpups_sparse");

  private Tables() {}

  /** In the order of their first lookups. */
  static ImmutableList<Table> of(Program program, Variables variables) {
    ImmutableListMultimap.Builder<String, Op> lookups = ImmutableListMultimap.builder();
    program
        .allOps()
        .filter(op -> LOCAL_LOOKUPS.contains(op.type()) || PULLS.contains(op.type()))
        .forEach(op -> op.firstInput("W").ifPresent(table -> lookups.put(table, op)));
    return lookups.build().asMap().entrySet().stream()
        .map(entry -> table(variables.tensor(entry.getKey()), entry.getValue()))
        .collect(toImmutableList());
  }

  private static Table table(Tensor weights, Collection<Op> lookups) {
    List<Long> shape = weights.type().map(TensorType::shape).orElse(ImmutableList.of());
    return new Table(
        weights.name(),
        extent(shape, 0),
        extent(shape, 1),
        lookups.stream().mapToInt(op -> RemoteOps.ids(op).size()).sum(),
        lookups.stream().anyMatch(Tables::asksForRemote));
  }

  private static boolean asksForRemote(Op lookup) {
    return PULLS.contains(lookup.type()) || new Lookup(lookup).asksToBeRemote();
  }

  private static OptionalLong extent(List<Long> shape, int axis) {
    return shape.size() == 2 && shape.get(axis) >= 0
        ? OptionalLong.of(shape.get(axis))
        : OptionalLong.empty();
  }
}
