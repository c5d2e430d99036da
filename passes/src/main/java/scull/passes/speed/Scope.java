package scull.passes.speed;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Slot;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;
import scull.ir.op.OverTrainers;
import scull.ir.op.RemoteOps;
import scull.passes.Role;
import scull.passes.sync.Segment;

/**
 * What the passes that speed up a model's arithmetic may touch.
 *
 * @param model the program as the user wrote it
 * @param kept variables that are read from outside the program
 * @param buffers variables of Scull's that the servers' weights are pulled into, at any moment
 * @param prefix starts the names of Scull's own variables
 */
public record Scope(
    Program model, ImmutableSet<String> kept, ImmutableSet<String> buffers, String prefix) {
  boolean isOwn(String name) {
    return name.startsWith(prefix);
  }

  /** Whether only its inputs decide an op's results, so that its place in the step is free. */
  static boolean isMovable(Op op) {
    return OpTraits.isPure(op)
        && !OpTraits.has(op, OpTraits.Trait.RANDOM)
        // A recurrent layer may have a dropout of its own.
        && (op.number("dropout_prob", 0) == 0 || OpTraits.forwardType(op).isPresent())
        && !op.type().equals(RemoteOps.PULL)
        && op.referringAttributes().isEmpty()
        && op.attribute(OverTrainers.UNLESS_EMPTY).isEmpty();
  }

  /** Whether this is a result of the model's that is written once, and may go by another name. */
  boolean isTemporary(Dataflow flow, String name) {
    return !isOwn(name) && isPrivate(flow, name);
  }

  /**
   * Whether one op writes a variable, and only plain ops of the same segment read it afterwards.
   */
  boolean isPrivate(Dataflow flow, String name) {
    List<Integer> writers = flow.writers(name);
    if (writers.size() != 1
        || kept.contains(name)
        || flow.isPersistable(name)
        || flow.isFeed(name)) {
      return false;
    }
    for (int reader : flow.readers(name)) {
      Op op = flow.op(reader);
      if (reader <= writers.get(0)
          || !isMovable(op)
          || Optimizer.of(op).isPresent()
          || !segment(op).equals(segment(flow.op(writers.get(0))))) {
        return false;
      }
    }
    return true;
  }

  /** Between the segments of a sync step, the launcher replaces values by their names. */
  static String segment(Op op) {
    return op.text(Segment.ATTRIBUTE);
  }

  /** Whether the rest of an op's segment still finds the value that the op reads. */
  static boolean staysAfter(Dataflow flow, String name, int op) {
    List<Integer> writers = flow.writers(name);
    return !flow.isPersistable(name) && (writers.isEmpty() || writers.get(writers.size() - 1) < op);
  }

  /** A new op, in the part of the step that an old one is in, and with its source line. */
  static Op inPlaceOf(Op old, Op op) {
    Op placed = op.withRole(old.role()).onDevice(old.device());
    for (String name : List.of(Segment.ATTRIBUTE, Op.CALL_STACK)) {
      Optional<Value> value = old.attribute(name);
      placed = value.isPresent() ? placed.with(name, value.get()) : placed;
    }
    return placed;
  }

  /** An op that stands for many must not name the weight of one. */
  static Op withoutRemarks(Op op) {
    return op.attribute(Op.ROLE_VARS).isPresent()
        ? op.with(Op.ROLE_VARS, Value.texts(List.of()))
        : op;
  }

  static long count(Role role, String type) {
    return role.main().root().ops().stream().filter(op -> op.type().equals(type)).count();
  }

  /** The op, reading other variables in place of some. */
  static Op reading(Op op, Map<String, String> others) {
    if (!others.isEmpty()) {
      for (String name : op.distinctInputs()) {
        if (others.containsKey(name)) {
          return op.renameInputs(input -> others.getOrDefault(input, input));
        }
      }
    }
    return op;
  }

  static int arguments(List<Slot> slots) {
    int count = 0;
    for (Slot slot : slots) {
      count += slot.arguments().size();
    }
    return count;
  }

  /** The role with these ops, and without the declarations of the results that have gone. */
  Role with(Role role, List<Op> ops) {
    return with(role, role.main().withRootOps(ops));
  }

  Role with(Role role, Program main) {
    Dataflow before = Dataflow.of(role.main());
    Dataflow after = Dataflow.of(main);
    List<Var> vars = new ArrayList<>(main.root().vars());
    boolean fewer =
        vars.removeIf(
            var ->
                !after.isMentioned(var.name())
                    && !var.persistable()
                    && !kept.contains(var.name())
                    && (!before.writers(var.name()).isEmpty() || before.var(var.name()).isEmpty()));
    return role.withMain(fewer ? main.withRootVars(vars) : main);
  }
}
