package scull.train.gradient;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import scull.ir.Attribute;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Residue;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.analysis.Dataflow.Definition;
import scull.ir.op.Slots;

/** One forward op, as its rule sees it. */
final class Site {
  private static final int SAME_TYPE = -1;
  private static final ImmutableSet<String> ORIGIN =
      ImmutableSet.of(Op.DEVICE, Op.CALL_STACK, Backward.SCOPE, Backward.LAYER);

  private final Sweep sweep;
  private final int index;
  private final Set<Definition> filled = new LinkedHashSet<>();

  Site(Sweep sweep, int index) {
    this.sweep = sweep;
    this.index = index;
  }

  Op op() {
    return sweep.forward(index);
  }

  /** Puts an op that gives the same results in this one's place. */
  void replace(Op op) {
    sweep.replace(index, op);
  }

  void emit(Op op) {
    sweep.emit(op);
  }

  TensorType type(String name) {
    return sweep.draft.type(name);
  }

  boolean takesSparseRows(String name) {
    return sweep.sparse.contains(name);
  }

  void makeSparse(String name) {
    sweep.draft.makeSparse(name);
  }

  /** An op with this one's attributes, and no slots. */
  Op like(String type) {
    return bare(type, name -> !name.equals(Op.ROLE_VARS));
  }

  /** An op with only this one's device and origin. */
  Op plain(String type) {
    return bare(type, ORIGIN::contains);
  }

  /** What a slot held when the op ran. */
  List<String> values(String slot) {
    Op op = op();
    List<String> inputs = op.input(slot);
    if (!inputs.isEmpty()) {
      return inputs.stream()
          .map(name -> sweep.kept(sweep.flow.before(index, name), index))
          .toList();
    }
    return op.output(slot).stream().map(this::result).toList();
  }

  /** The gradients of an output slot. They are zero where the loss does not depend on one. */
  List<String> given(String slot) {
    return op().output(slot).stream()
        .map(name -> sweep.total(new Definition(name, index)).orElseGet(() -> zeros(name)))
        .toList();
  }

  /** Declares the gradients of an input slot, which the rule must write. Ask once for a slot. */
  List<String> wanted(String slot) {
    List<String> names = new ArrayList<>();
    for (String name : op().input(slot)) {
      Definition value = sweep.paths.read(index, name);
      if (sweep.paths.varies(value)) {
        filled.add(value);
        names.add(sweep.part(value));
      } else {
        names.add(Var.EMPTY);
      }
    }
    return names.stream().allMatch(Var.EMPTY::equals) ? List.of() : names;
  }

  Set<Definition> filled() {
    return filled;
  }

  /** Has the op keep something that only its gradient reads. */
  void requireOutput(String slot) {
    if (op().firstOutput(slot).isEmpty()) {
      String subject = op().firstInput(Slots.X).orElse(op().inputNames().get(0));
      replace(op().withOutput(slot, byProduct(slot, subject)));
    }
  }

  void requireOutputForEach(String slot, String inputs) {
    if (op().firstOutput(slot).isEmpty()) {
      replace(
          op().withOutput(
                  slot, op().input(inputs).stream().map(name -> byProduct(slot, name)).toList()));
    }
  }

  private String byProduct(String slot, String subject) {
    TensorType like = type(subject);
    TensorType type =
        switch (slot) {
          case "XShape" ->
              TensorType.of(
                  like.dataType(),
                  ImmutableList.<Long>builder().add(0L).addAll(like.shape()).build());
          case "Mask" -> TensorType.of(DataType.UINT8, like.shape());
          case "Residual" -> like;
          case "MaxIndex" -> TensorType.of(DataType.INT32, TensorType.UNKNOWN);
          case "DropoutState", "Reserve" -> TensorType.of(DataType.UINT8, TensorType.UNKNOWN);
          default -> TensorType.of(like.dataType(), TensorType.UNKNOWN);
        };
    return sweep.draft.fresh(op().outputNames().get(0) + "@" + slot, type);
  }

  /** State that the op carries on, such as a running mean, plays no part in its gradient. */
  private String result(String name) {
    return sweep.flow.isPersistable(name) || sweep.flow.writers(name).isEmpty()
        ? name
        : sweep.kept(new Definition(name, index), index + 1);
  }

  private String zeros(String output) {
    TensorType type = type(output);
    String name = sweep.draft.fresh(Slots.gradientOf(output), type);
    emit(
        plain("fill_any_like")
            .withInput(Slots.X, result(output))
            .withOutput(Slots.OUT, name)
            .with("value", Value.of(0f))
            .with("dtype", Value.of(SAME_TYPE)));
    return name;
  }

  private Op bare(String type, Predicate<String> keeps) {
    ImmutableList<Attribute> attributes =
        op().attributes().stream()
            .filter(attribute -> keeps.test(attribute.name()))
            .collect(toImmutableList());
    return new Op(
        type, ImmutableList.of(), ImmutableList.of(), attributes, Optional.empty(), Residue.NONE);
  }
}
