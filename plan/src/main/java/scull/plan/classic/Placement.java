package scull.plan.classic;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.op.Optimizer;

/**
 * Where an update runs.
 *
 * @param byRows the variables that are cut with the parameter; each slice has a copy of the others
 * @param whyWhole empty if it is sliced
 */
public record Placement(
    Update update,
    ImmutableList<Slice> slices,
    ImmutableSet<String> byRows,
    Optional<String> whyWhole) {
  public boolean isSliced() {
    return slices.size() > 1;
  }

  /** A variable's name in a slice. */
  public String name(String variable, Slice slice) {
    return update.own().contains(variable) ? variable + slice.suffix() : variable;
  }

  /** A variable's declaration in a slice. */
  public Var declaration(Var whole, Slice slice) {
    VarType type = whole.type();
    if (byRows.contains(whole.name())) {
      TensorType tensor = whole.tensor().orElseThrow();
      List<Long> shape = new ArrayList<>(tensor.shape());
      shape.set(0, slice.rows());
      type = VarType.of(type.kind(), TensorType.of(tensor.dataType(), shape));
    }
    return Var.of(name(whole.name(), slice), type).with(Var.Flag.PERSISTABLE, whole.persistable());
  }

  /** Whether a slice must take its step even when the batch has none of its rows. */
  public boolean stepsWithoutRows(Var gradient) {
    return isSliced()
        && gradient.isSparse()
        && !update.ops().stream()
            .allMatch(
                op ->
                    Optimizer.of(op).filter(rule -> rule.isSgd() || rule.isAdagrad()).isPresent());
  }

  public List<Long> sections() {
    return slices.stream().map(Slice::rows).toList();
  }
}
