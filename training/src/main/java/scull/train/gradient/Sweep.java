package scull.train.gradient;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ListMultimap;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.analysis.Dataflow;
import scull.ir.analysis.Dataflow.Definition;
import scull.ir.op.Slots;

/** One walk from the loss back to the parameters, which collects the gradient ops. */
final class Sweep {
  final Dataflow flow;
  final Paths paths;
  final Draft draft;

  /** The parameters whose gradients may be sparse. */
  final Set<String> sparse;

  private final List<Op> forward;
  private final List<Op> backward = new ArrayList<>();
  private final ListMultimap<Definition, String> parts = ArrayListMultimap.create();
  private final Map<Definition, String> totals = new HashMap<>();
  private final Map<Definition, String> copies = new HashMap<>();

  /** By the index of the forward op that they precede. */
  private final ListMultimap<Integer, Op> copying = ArrayListMultimap.create();

  Sweep(Dataflow flow, Paths paths, Set<String> sparse) {
    this.sparse = sparse;
    this.flow = flow;
    this.paths = paths;
    this.draft = new Draft(flow.program());
    this.forward = new ArrayList<>(flow.program().root().ops());
  }

  Backward run(String loss, Collection<String> parameters) {
    Definition objective = flow.atExit(loss);
    seed(objective);
    for (int index = paths.ops().length() - 1;
        index >= 0;
        index = paths.ops().previousSetBit(index - 1)) {
      Site site = new Site(this, index);
      Rules.of(site.op()).orElseThrow().writer().accept(site);
      site.filled().forEach(value -> addUp(value, site.op().device()));
    }
    ImmutableMap.Builder<String, String> gradients = ImmutableMap.builder();
    parameters.forEach(
        name -> total(Paths.leaf(name)).ifPresent(gradient -> gradients.put(name, gradient)));
    ImmutableMap<String, String> found = gradients.buildOrThrow();
    return new Backward(draft.withOps(assemble(objective.writer(), found)), found);
  }

  Op forward(int index) {
    return forward.get(index);
  }

  void replace(int index, Op op) {
    forward.set(index, op);
  }

  void emit(Op op) {
    backward.add(op.withRole(OpRole.BACKWARD));
  }

  /** The whole gradient of a value; empty if the loss does not depend on it. */
  Optional<String> total(Definition value) {
    return Optional.ofNullable(totals.get(value));
  }

  /** Declares one more term of a value's gradient. */
  String part(Definition value) {
    List<String> earlier = parts.get(value);
    String suffix = paths.parts(value) == 1 ? "" : "@RENAME@block0@" + earlier.size();
    String name = declareGradient(value, suffix);
    earlier.add(name);
    return name;
  }

  /** Where the backward pass finds a value that holds before the op at an index. */
  String kept(Definition value, int index) {
    if (value.equals(flow.atExit(value.name()))) {
      return value.name();
    }
    return copies.computeIfAbsent(
        value,
        overwritten -> {
          String copy = draft.fresh(value.name() + "@KEPT", draft.type(value.name()));
          copying.put(
              index,
              Op.of("assign")
                  .withInput(Slots.X, value.name())
                  .withOutput(Slots.OUT, copy)
                  .onDevice(forward(index).device()));
          return copy;
        });
  }

  private void seed(Definition loss) {
    TensorType type = draft.type(loss.name());
    backward.add(
        Op.of("fill_constant")
            .withOutput(Slots.OUT, part(loss))
            .with("shape", Value.longs(type.shape()))
            .with("dtype", Value.of(type.dataType().code()))
            .with("value", Value.of(1f))
            .onDevice(forward(loss.writer()).device())
            .withRole(OpRole.LOSS_GRADIENT));
    addUp(loss, "");
  }

  /** Does nothing until the last term is there. */
  private void addUp(Definition value, String device) {
    List<String> terms = parts.get(value);
    if (terms.size() < paths.parts(value)) {
      return;
    }
    if (terms.size() == 1) {
      totals.put(value, terms.get(0));
      return;
    }
    String total = declareGradient(value, "");
    if (terms.stream().allMatch(term -> draft.var(term).isSparse())) {
      draft.makeSparse(total);
    }
    emit(Op.of("sum").withInput(Slots.X, terms).withOutput(Slots.OUT, total).onDevice(device));
    totals.put(value, total);
  }

  private String declareGradient(Definition value, String suffix) {
    return draft.fresh(Slots.gradientOf(value.name()) + suffix, draft.type(value.name()));
  }

  private List<Op> assemble(int lossOp, Map<String, String> gradients) {
    List<Op> ops = new ArrayList<>();
    for (int index = 0; index < forward.size(); index++) {
      copying.get(index).forEach(copy -> ops.add(copy.withRole(OpRole.FORWARD)));
      Op op = forward(index);
      boolean keepsRole = op.attribute(OpRole.ATTRIBUTE).isPresent() && op.role() != OpRole.LOSS;
      ops.add(
          index == lossOp
              ? op.withRole(OpRole.LOSS)
              : keepsRole ? op : op.withRole(OpRole.FORWARD));
    }
    Map<String, String> owners = new HashMap<>();
    gradients.forEach((parameter, gradient) -> owners.put(gradient, parameter));
    for (Op op : backward) {
      List<String> pairs = new ArrayList<>();
      for (String name : op.distinctOutputs()) {
        String owner = owners.get(name);
        if (owner != null) {
          pairs.addAll(List.of(owner, name));
        }
      }
      ops.add(pairs.isEmpty() ? op : op.with(Op.ROLE_VARS, Value.texts(pairs)));
    }
    return ops;
  }
}
