package scull.train.gradient;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Multiset;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.analysis.Dataflow.Definition;

/** The values and ops that lie between a trained parameter and the loss. */
final class Paths {
  private static final ImmutableSet<DataType> REAL =
      ImmutableSet.of(DataType.FLOAT16, DataType.BFLOAT16, DataType.FLOAT32, DataType.FLOAT64);

  private final Dataflow flow;
  private final Set<String> parameters;
  private final Set<Definition> varying = new HashSet<>();
  private final Multiset<Definition> parts = HashMultiset.create();
  private final BitSet ops = new BitSet();

  Paths(Dataflow flow, String loss, Set<String> parameters) {
    this.flow = flow;
    this.parameters = parameters;
    parameters.forEach(name -> varying.add(leaf(name)));
    for (int index = 0; index < flow.size(); index++) {
      if (!varyingInputs(index).isEmpty()) {
        varying.addAll(outputs(index));
      }
    }
    if (varying.contains(flow.atExit(loss))) {
      parts.add(flow.atExit(loss));
    }
    for (int index = flow.size() - 1; index >= 0; index--) {
      if (outputs(index).stream().anyMatch(parts::contains)) {
        ops.set(index);
        parts.addAll(varyingInputs(index));
      }
    }
  }

  static boolean isReal(Var var) {
    return var.tensor().filter(type -> REAL.contains(type.dataType())).isPresent();
  }

  static Definition leaf(String parameter) {
    return new Definition(parameter, Dataflow.ENTRY);
  }

  private boolean isParameter(String name) {
    return parameters.contains(name);
  }

  /** What an op reads. A parameter stays the parameter, even if the step has rewritten it. */
  Definition read(int op, String name) {
    return isParameter(name) ? leaf(name) : flow.before(op, name);
  }

  boolean varies(Definition value) {
    return varying.contains(value);
  }

  /** How many terms the gradient of a value is the sum of. */
  int parts(Definition value) {
    return parts.count(value);
  }

  /** The ops to differentiate. */
  BitSet ops() {
    return ops;
  }

  private List<Definition> varyingInputs(int index) {
    Op op = flow.op(index);
    List<Definition> found = new ArrayList<>();
    for (String name : names(op, Rule::inputs, op::input).orElse(flow.reads(index))) {
      Definition value = read(index, name);
      if (varies(value)) {
        found.add(value);
      }
    }
    return found;
  }

  private List<Definition> outputs(int index) {
    Op op = flow.op(index);
    List<Definition> found = new ArrayList<>();
    for (String name : names(op, Rule::outputs, op::output).orElse(flow.writes(index))) {
      if (!isParameter(name)
          && flow.var(name)
              .filter(var -> isReal(var) && !var.is(Var.Flag.STOP_GRADIENT))
              .isPresent()) {
        found.add(new Definition(name, index));
      }
    }
    return found;
  }

  /** Empty for an op with no rule, whose every result may then depend on every input. */
  private static Optional<Collection<String>> names(
      Op op, Function<Rule, List<String>> slots, Function<String, List<String>> arguments) {
    return Rules.of(op)
        .map(
            rule -> {
              List<String> names = new ArrayList<>();
              slots.apply(rule).forEach(slot -> names.addAll(arguments.apply(slot)));
              return names;
            });
  }
}
