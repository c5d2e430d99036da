package scull.plan;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.Set;
import java.util.stream.Stream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Slot;
import scull.ir.analysis.Dataflow;
import scull.ir.op.BasicOps;
import scull.ir.op.Lookup;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;
import scull.ir.op.Optimizer.AdamConstant;
import scull.ir.op.OptimizerState;
import scull.ir.op.Slots;
import scull.plan.facts.RowFormat;
import scull.plan.facts.RowFormat.CatchUp;
import scull.plan.model.Rate;
import scull.plan.model.TableGradient;

/** One program's update of a table, when each row of the result depends on that row alone. */
record RowUpdate(TableUse use, ImmutableList<RowFormat.State> state, RowTraining training) {
  /** Below this, the squares at which Adam's catch-up is probed would not fit a float. */
  private static final double LEAST_EPSILON = 1e-12;

  /** Empty if the update cannot run on some of the rows alone. */
  static Optional<RowUpdate> of(TableUse use, boolean isPipeline) {
    Optimizer optimizer = use.optimizer().orElseThrow();
    Op op = optimizer.op();
    boolean isAdam = op.type().startsWith("adam") && !op.type().equals("adamax");
    if (!OpTraits.has(op, OpTraits.Trait.ELEMENT_WISE)
        || (isAdam && !optimizer.isAdam())
        // Paddle has no kernel that says what lazy AdamW should do.
        || (op.type().equals("adamw") && optimizer.isLazy())) {
      return Optional.empty();
    }
    return state(use, op)
        .flatMap(
            state ->
                training(use, optimizer, isPipeline).map(how -> new RowUpdate(use, state, how)));
  }

  /** Empty if a state does not start as a constant, or is more than the optimizer's own. */
  private static Optional<ImmutableList<RowFormat.State>> state(TableUse use, Op op) {
    Dataflow flow = use.model().flow();
    Optimizer optimizer = new Optimizer(op);
    List<Integer> itself = List.of(use.gradient().optimizer().orElseThrow());
    ImmutableList.Builder<RowFormat.State> state = ImmutableList.builder();
    for (Slot slot : op.inputs()) {
      for (String name : slot.arguments()) {
        if (name.equals(optimizer.parameter())
            || name.equals(optimizer.gradient())
            || flow.tensor(name).filter(type -> type.rank() == 2).isEmpty()) {
          continue;
        }
        OptionalDouble initial = Rate.initialValue(use.model(), name);
        if (initial.isEmpty()
            || flow.tensor(name).orElseThrow().dataType() != DataType.FLOAT32
            || !flow.tensor(name).orElseThrow().shape().equals(use.embedding().type().shape())
            || !flow.readers(name).equals(itself)
            || !flow.writers(name).equals(itself)
            || use.model().kept().contains(name)) {
          return Optional.empty();
        }
        state.add(new RowFormat.State(use.program(), slot.name(), name, initial.getAsDouble()));
      }
    }
    return Optional.of(state.build());
  }

  /** Empty unless decay is one term, which is added to the gradient last. */
  private static Optional<RowTraining> training(
      TableUse use, Optimizer optimizer, boolean isPipeline) {
    Dataflow flow = use.model().flow();
    TableGradient gradient = use.gradient();
    Set<Dataflow.Definition> fromWeights =
        new HashSet<>(Set.of(new Dataflow.Definition(use.embedding().name(), Dataflow.ENTRY)));
    List<Integer> decay = new ArrayList<>();
    List<String> others = new ArrayList<>();
    for (int index : gradient.processing()) {
      List<String> foreign =
          flow.reads(index).stream()
              .filter(name -> !fromWeights.contains(flow.before(index, name)))
              .toList();
      if (foreign.size() < flow.reads(index).size()) {
        decay.add(index);
        others.addAll(foreign);
        flow.writes(index).forEach(name -> fromWeights.add(new Dataflow.Definition(name, index)));
      }
    }
    int updating = gradient.optimizer().orElseThrow();
    if (!decay.isEmpty()) {
      int last = decay.get(decay.size() - 1);
      if (others.size() != 1
          || !BasicOps.isSum(flow.op(last))
          || flow.op(last).inputNames().size() != 2
          || !flow.reads(last).containsAll(others)
          || flow.before(updating, optimizer.gradient()).writer() != last) {
        return Optional.empty();
      }
    }
    return Optional.of(
        new RowTraining(
            optimizer.op(),
            decay.stream().map(flow::op).collect(toImmutableList()),
            others.stream().findFirst().orElse(optimizer.gradient()),
            // Stages that each updated their own rows would each apply the decay.
            gradient.processing().size() > (isPipeline ? 0 : decay.size()),
            new OptimizerState(optimizer.op()).takesSparseRows()
                && isSparse(flow, flow.before(updating, optimizer.gradient())),
            Optional.empty()));
  }

  /** Clipping by value makes a gradient dense, since Paddle cannot clip sparse rows. */
  private static boolean isSparse(Dataflow flow, Dataflow.Definition gradient) {
    List<Dataflow.Definition> pending = new ArrayList<>(List.of(gradient));
    Set<Dataflow.Definition> seen = new HashSet<>(pending);
    while (!pending.isEmpty()) {
      int writer = pending.remove(pending.size() - 1).writer();
      if (writer == Dataflow.ENTRY) {
        return false;
      }
      Op op = flow.op(writer);
      if (Lookup.gradient(op).map(lookup -> !lookup.hasSparseGradient()).orElse(false)
          || op.type().equals("clip")
          || op.type().equals("get_tensor_from_selected_rows")) {
        return false;
      }
      (op.type().equals("grad_add") ? op.inputNames() : op.input(Slots.X))
          .stream().map(name -> flow.before(writer, name)).filter(seen::add).forEach(pending::add);
    }
    return true;
  }

  Optimizer optimizer() {
    return new Optimizer(training.optimizer());
  }

  OptimizerState memory() {
    return new OptimizerState(training.optimizer());
  }

  boolean decays() {
    return !training.decay().isEmpty() || optimizer().decays() || memory().regularizes();
  }

  /** Whether local training also changes the rows that a batch lacks, or their state. */
  boolean movesAbsentRows() {
    return decays()
        || !switch (training.optimizer().type()) {
          case "sgd", "adagrad" -> true;
          case "adam" -> training.sparse() && optimizer().isLazy();
          case "ftrl" -> training.sparse();
          default -> false;
        };
  }

  /** How those changes can be made up for when a row is next read. */
  CatchUp catchUp() {
    boolean decaysLinearly =
        training.decay().stream().allMatch(op -> op.type().equals("scale") || BasicOps.isSum(op));
    boolean plain = training.decay().isEmpty();
    if (state.stream().anyMatch(each -> each.initial() != 0)) {
      return CatchUp.NONE;
    }
    return switch (training.optimizer().type()) {
      case "sgd", "momentum" -> decaysLinearly ? CatchUp.LINEAR : CatchUp.NONE;
      case "rmsprop", "adadelta", "decayed_adagrad" -> plain ? CatchUp.LINEAR : CatchUp.NONE;
      case "adam", "adamw" -> plain && hasSmoothDrift() ? CatchUp.ADAM : CatchUp.NONE;
      default -> CatchUp.NONE;
    };
  }

  /** A few probes describe Adam's drift only if its first moment fades well before its second. */
  private boolean hasSmoothDrift() {
    Optimizer adam = optimizer();
    return Arrays.stream(AdamConstant.values()).allMatch(each -> adam.variableOf(each).isEmpty())
        && adam.valueOf(AdamConstant.EPSILON) >= LEAST_EPSILON
        && adam.valueOf(AdamConstant.BETA1) <= StrictMath.pow(adam.valueOf(AdamConstant.BETA2), 2);
  }

  /** The averages that rows hold. */
  Stream<OptimizerState.Average> averages() {
    return memory().averages().stream()
        .filter(average -> state.stream().anyMatch(each -> each.slot().equals(average.slot())));
  }

  /** This update, with nothing kept of a momentum. */
  RowUpdate without(OptimizerState.Average momentum) {
    return new RowUpdate(
        use,
        state.stream()
            .filter(each -> !each.slot().equals(momentum.slot()))
            .collect(toImmutableList()),
        new RowTraining(
            memory().forgetting(momentum),
            training.decay(),
            training.gradient(),
            training.merged(),
            training.sparse(),
            Optional.of(momentum.slot())));
  }
}
