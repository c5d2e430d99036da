package scull.plan.model;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.OptionalInt;
import java.util.Set;
import java.util.TreeSet;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;
import scull.ir.op.Slots;
import scull.plan.spec.JobSpec;

/**
 * How a program uses one embedding table. Ops are named by their position in block 0.
 *
 * @param lookups the lookups of block 0
 * @param asksToBeRemote whether any lookup, in any block, is marked as sparse or distributed
 * @param takesAnyKey whether it is a {@code sparse_embedding} table
 * @param otherUse an op that needs the whole table on the trainer
 * @param feedsCvm whether its first two columns are read as show and click counts
 */
public record Embedding(
    String name,
    TensorType type,
    ImmutableList<Integer> lookups,
    boolean asksToBeRemote,
    boolean takesAnyKey,
    OptionalInt otherUse,
    boolean feedsCvm,
    TableGradient gradient) {
  public long rows() {
    return type.shape().get(0);
  }

  public int width() {
    return type.shape().get(1).intValue();
  }

  /** The most that a long holds, if the size is unknown. */
  public long bytes() {
    return type.bytes().orElse(Long.MAX_VALUE);
  }

  /** Whether every key is below {@link #rows}. */
  public boolean isBounded(JobSpec spec) {
    return rows() > 0 && spec.table(name).bounded().orElse(!takesAnyKey);
  }

  /** Every persistable matrix that some lookup reads, in the order of first use. */
  public static ImmutableMap<String, Embedding> findAll(Dataflow flow) {
    ListMultimap<String, Lookup> byTable =
        MultimapBuilder.linkedHashKeys().arrayListValues().build();
    flow.program()
        .allOps()
        .flatMap(op -> Lookup.forward(op).stream())
        .forEach(lookup -> byTable.put(lookup.table(), lookup));
    ImmutableMap.Builder<String, Embedding> found = ImmutableMap.builder();
    for (String name : byTable.keySet()) {
      flow.var(name)
          .filter(Embedding::isMatrix)
          .ifPresent(var -> found.put(name, of(flow, var, byTable.get(name))));
    }
    return found.buildOrThrow();
  }

  private static boolean isMatrix(Var var) {
    return var.persistable()
        && var.tensor()
            .filter(
                type ->
                    type.rank() == 2
                        && type.shape().get(1) > 0
                        && type.shape().get(1) <= Integer.MAX_VALUE)
            .isPresent();
  }

  private static Embedding of(Dataflow flow, Var var, List<Lookup> all) {
    String name = var.name();
    ImmutableList.Builder<Integer> lookups = ImmutableList.builder();
    List<Integer> gradients = new ArrayList<>();
    TreeSet<Integer> others = new TreeSet<>();
    for (int index : flow.readers(name)) {
      Op op = flow.op(index);
      if (Lookup.forward(op).isPresent() && flow.before(index, name).writer() == Dataflow.ENTRY) {
        lookups.add(index);
      } else if (Lookup.gradient(op).isPresent()) {
        gradients.add(index);
      } else if (!Optimizer.isUpdate(op)) {
        others.add(index);
      }
    }
    flow.writers(name).stream().filter(op -> !Optimizer.isUpdate(flow.op(op))).forEach(others::add);
    ImmutableList<Integer> inRoot = lookups.build();
    return new Embedding(
        name,
        var.tensor().orElseThrow(),
        inRoot,
        all.stream().anyMatch(Lookup::asksToBeRemote),
        var.isSparse() || all.stream().anyMatch(Lookup::takesAnyKey),
        others.isEmpty() ? OptionalInt.empty() : OptionalInt.of(others.first()),
        feedsCvm(flow, inRoot),
        TableGradient.of(flow, name, gradients));
  }

  /** Whether all rows that are read at all reach a cvm op with their columns in place. */
  private static boolean feedsCvm(Dataflow flow, List<Integer> lookups) {
    Deque<Integer> pending = new ArrayDeque<>(lookups);
    boolean reached = false;
    while (!pending.isEmpty()) {
      int writer = pending.pop();
      for (int reader :
          flow.readers(new Dataflow.Definition(flow.op(writer).output(Slots.OUT).get(0), writer))) {
        Op op = flow.op(reader);
        if (op.type().equals("cvm") || op.type().equals("fused_seqpool_cvm")) {
          reached = true;
        } else if (Set.of("sequence_pool", "reshape2", "squeeze2", "reduce_sum").contains(op.type())
            && op.firstOutput(Slots.OUT).isPresent()) {
          pending.add(reader);
        } else if (!op.role().isBackward()) {
          return false;
        }
      }
    }
    return reached;
  }
}
