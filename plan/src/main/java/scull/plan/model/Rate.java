package scull.plan.model;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.OptionalDouble;
import java.util.Set;
import java.util.function.Function;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Fill;
import scull.ir.op.Slots;

/**
 * What is known of a value, such as an optimizer's rate, that does not depend on the data.
 *
 * @param constant its value, if it is the same at every step
 * @param roots the stored variables that it is made from, and that no op of the step changes
 * @param isBuiltFromSteps whether it follows a value that changes, such as a step counter
 */
public record Rate(OptionalDouble constant, ImmutableSet<String> roots, boolean isBuiltFromSteps) {
  /** The value that an op of the model reads from a variable. */
  public static Rate of(Model model, int op, String name) {
    Dataflow flow = model.flow();
    Dataflow.Definition value = flow.before(op, name);
    Set<String> roots = new LinkedHashSet<>();
    boolean changes = false;
    Set<Dataflow.Definition> seen = new HashSet<>(List.of(value));
    Deque<Dataflow.Definition> pending = new ArrayDeque<>(seen);
    while (!pending.isEmpty()) {
      Dataflow.Definition next = pending.pop();
      if (next.writer() != Dataflow.ENTRY) {
        flow.reads(next.writer()).stream()
            .map(read -> flow.before(next.writer(), read))
            .filter(seen::add)
            .forEach(pending::add);
      } else if (flow.isPersistable(next.name()) && flow.writers(next.name()).isEmpty()) {
        roots.add(next.name());
      } else {
        changes = true;
      }
    }
    OptionalDouble constant =
        changes ? OptionalDouble.empty() : evaluate(flow, value, root -> initialValue(model, root));
    return new Rate(constant, ImmutableSet.copyOf(roots), changes);
  }

  /** The constant that the startup program fills a variable with, if it does. */
  public static OptionalDouble initialValue(Model model, String name) {
    Dataflow startup = Dataflow.of(model.startup());
    return evaluate(startup, startup.atExit(name), unset -> OptionalDouble.empty());
  }

  /** Follows the chains of scalings that Paddle builds for per-parameter rates. */
  private static OptionalDouble evaluate(
      Dataflow flow, Dataflow.Definition value, Function<String, OptionalDouble> atEntry) {
    double factor = 1;
    Dataflow.Definition current = value;
    while (current.writer() != Dataflow.ENTRY) {
      int index = current.writer();
      Op op = flow.op(index);
      OptionalDouble filled = new Fill(op).constant();
      if (filled.isPresent()) {
        return OptionalDouble.of(factor * filled.getAsDouble());
      }
      OptionalDouble multiplier =
          switch (op.type()) {
            case "assign", "cast" -> OptionalDouble.of(1);
            case "scale" ->
                op.inputNames().size() == 1 && op.number("bias", 0) == 0
                    ? OptionalDouble.of(op.number("scale", 1))
                    : OptionalDouble.empty();
            case "elementwise_mul" ->
                op.firstInput(Slots.Y)
                    .map(y -> flow.before(index, y).writer())
                    .filter(writer -> writer != Dataflow.ENTRY)
                    .map(writer -> new Fill(flow.op(writer)).constant())
                    .orElse(OptionalDouble.empty());
            default -> OptionalDouble.empty();
          };
      if (multiplier.isEmpty() || op.firstInput(Slots.X).isEmpty()) {
        return OptionalDouble.empty();
      }
      factor *= multiplier.getAsDouble();
      current = flow.before(index, op.input(Slots.X).get(0));
    }
    OptionalDouble root = atEntry.apply(current.name());
    return root.isPresent() ? OptionalDouble.of(factor * root.getAsDouble()) : root;
  }
}
