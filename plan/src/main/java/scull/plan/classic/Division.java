package scull.plan.classic;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;

/**
 * A training step, divided between the trainers and the servers.
 *
 * @param trainer the ops that turn a batch into gradients
 * @param rate the ops that depend on neither data nor weights, which every server runs first
 */
public record Division(
    ImmutableList<Op> trainer,
    ImmutableSet<String> trainerVariables,
    ImmutableList<Op> rate,
    ImmutableSet<String> rateVariables,
    ImmutableList<Update> updates) {
  /**
   * @param clipOnTrainers whether update ops that touch nothing stored stay with the trainers
   */
  static Division of(Dataflow flow, Set<String> parameters, boolean clipOnTrainers) {
    Set<String> varying = new HashSet<>(parameters);
    for (int index = 0; index < flow.size(); index++) {
      if (Optimizer.changesWeights(flow.op(index))) {
        flow.writes(index).stream().filter(flow::isPersistable).forEach(varying::add);
      }
    }
    BitSet updates = new BitSet();
    BitSet fixed = new BitSet();
    BitSet trainer = new BitSet();
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      Set<String> used = flow.uses(index);
      if (flow.dependencies(index).stream().anyMatch(earlier -> updates.get(earlier.op()))) {
        updates.set(index);
      } else if (!op.role().isBackward()
          && !OpTraits.has(op, OpTraits.Trait.RANDOM)
          && used.stream().noneMatch(name -> varying.contains(name) || flow.isFeed(name))) {
        fixed.set(index);
        continue;
      } else if (Optimizer.isUpdate(op)
          && (!clipOnTrainers || used.stream().anyMatch(flow::isPersistable))) {
        updates.set(index);
      } else {
        trainer.set(index);
      }
      varying.addAll(flow.writes(index));
    }
    BitSet rate = fixedSources(flow, updates, fixed);
    fixed.stream().filter(op -> !rate.get(op)).forEach(trainer::set);
    trainer.or(fixedSources(flow, trainer, fixed));
    return new Division(
        ops(flow, trainer),
        variables(flow, trainer),
        ops(flow, rate),
        variables(flow, rate),
        UpdateGroups.of(flow, updates, sent(flow, updates, trainer, rate, parameters), parameters));
  }

  /** In geo mode the trainers run the whole step. */
  static Division geo(Dataflow flow, List<Update> updates) {
    BitSet all = new BitSet();
    all.set(0, flow.size());
    return new Division(
        ops(flow, all),
        variables(flow, all),
        ImmutableList.of(),
        ImmutableSet.of(),
        ImmutableList.copyOf(updates));
  }

  /** The fixed ops that these ops need, in this step or through what they store for the next. */
  private static BitSet fixedSources(Dataflow flow, BitSet readers, BitSet fixed) {
    BitSet found = new BitSet();
    Set<String> seen = new HashSet<>();
    Deque<Integer> pending = new ArrayDeque<>(readers.stream().boxed().toList());
    while (!pending.isEmpty()) {
      for (String name : flow.reads(pending.pop())) {
        for (int writer : seen.add(name) ? flow.writers(name) : List.<Integer>of()) {
          if (fixed.get(writer) && !found.get(writer)) {
            found.set(writer);
            pending.add(writer);
          }
        }
      }
    }
    return found;
  }

  /** What the updates read, and only a trainer has. */
  private static Set<String> sent(
      Dataflow flow, BitSet updates, BitSet trainer, BitSet rate, Set<String> parameters) {
    Set<String> sent = new HashSet<>();
    for (int op : updates.stream().toArray()) {
      for (String name : flow.reads(op)) {
        int writer = flow.before(op, name).writer();
        boolean fromTrainer =
            writer == Dataflow.ENTRY ? flow.isFeed(name) : trainer.get(writer) && !rate.get(writer);
        if (fromTrainer && !parameters.contains(name)) {
          sent.add(name);
        }
      }
    }
    return sent;
  }

  private static ImmutableList<Op> ops(Dataflow flow, BitSet ops) {
    return ops.stream().mapToObj(flow::op).collect(toImmutableList());
  }

  private static ImmutableSet<String> variables(Dataflow flow, BitSet ops) {
    return ops.stream().boxed().flatMap(op -> flow.uses(op).stream()).collect(toImmutableSet());
  }
}
