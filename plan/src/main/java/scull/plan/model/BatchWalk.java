package scull.plan.model;

import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.AlongAxes;
import scull.ir.op.OpTraits;
import scull.ir.op.OpTraits.Trait;
import scull.ir.op.ReducedLoss;
import scull.ir.op.Reduction;
import scull.ir.op.Slots;
import scull.plan.model.BatchUse.Coupling;

/** Follows ops in order, and works out how each value depends on the batch. */
final class BatchWalk {
  /** How a value depends on the batch. */
  private enum Kind {
    /** Not at all, or through the weights alone. */
    FIXED,
    /** Only through its size. */
    SIZE,
    PER_SAMPLE,
    /** A varying number of values for each sample: sequence steps, or what a mask leaves. */
    RAGGED,
    MEAN,
    SUM
  }

  private static final String SHAPE = "shape";

  private final Dataflow flow;
  private final BatchAxes axes;
  private final SampleMixing mixing;
  private final Map<String, Kind> kinds = new HashMap<>();
  private final Set<String> fromWeights = new HashSet<>();

  private final List<Coupling> couplings = new ArrayList<>();

  BatchWalk(Dataflow flow, List<Feed> feeds) {
    this.flow = flow;
    this.axes = new BatchAxes(flow, feeds);
    this.mixing = new SampleMixing(flow, feeds, axes);
    feeds.forEach(feed -> kinds.put(feed.name(), hasSteps(feed) ? Kind.RAGGED : Kind.PER_SAMPLE));
  }

  /** Paddle seeds a loss that was never reduced with ones, which sums it. */
  boolean isSummed(String loss) {
    return EnumSet.of(Kind.SUM, Kind.PER_SAMPLE, Kind.RAGGED).contains(kindOf(loss));
  }

  Optional<Coupling> firstCoupling() {
    return couplings.stream().findFirst();
  }

  private Kind kindOf(String name) {
    return kinds.getOrDefault(name, Kind.FIXED);
  }

  void visit(int index) {
    Kind result = resultOf(index);
    if (flow.reads(index).stream().anyMatch(this::dependsOnWeights)) {
      fromWeights.addAll(flow.writes(index));
    }
    flow.writes(index).forEach(name -> kinds.put(name, result));
    mixing.pass(index);
  }

  private boolean dependsOnWeights(String name) {
    return fromWeights.contains(name) || flow.isPersistable(name);
  }

  private Kind resultOf(int index) {
    Op op = flow.op(index);
    Set<Kind> inputs = EnumSet.noneOf(Kind.class);
    flow.reads(index).forEach(name -> inputs.add(kindOf(name)));
    inputs.remove(Kind.FIXED);
    if (inputs.isEmpty() || takesFixedExtents(index)) {
      return Kind.FIXED;
    }
    if (op.type().equals(SHAPE) || op.type().equals("size")) {
      return Kind.SIZE;
    }
    if (inputs.contains(Kind.MEAN) || inputs.contains(Kind.SUM)) {
      return afterReduction(index, inputs);
    }
    if (inputs.equals(EnumSet.of(Kind.SIZE))) {
      return makesBatch(op) ? Kind.PER_SAMPLE : Kind.SIZE;
    }
    if (reducesBatch(op)) {
      return reduced(index, inputs.contains(Kind.RAGGED));
    }
    mixing.how(op, inputs.contains(Kind.SIZE)).ifPresent(how -> couple(index, how));
    boolean ragged =
        op.type().equals("masked_select")
            || op.type().equals("where_index")
            || (inputs.contains(Kind.RAGGED) && !OpTraits.has(op, Trait.POOLS));
    return ragged ? Kind.RAGGED : Kind.PER_SAMPLE;
  }

  /** As in {@code shape(x)[-1]}, with which a model may ask for a width. */
  private boolean takesFixedExtents(int index) {
    AlongAxes slice = AlongAxes.of(flow.op(index)).orElse(null);
    int writer = slice == null ? Dataflow.ENTRY : flow.before(index, slice.input()).writer();
    return slice != null
        && writer != Dataflow.ENTRY
        && flow.op(writer).type().equals(SHAPE)
        && flow.reads(writer).stream().allMatch(tensor -> axes.leavesOutBatch(slice, tensor));
  }

  private boolean makesBatch(Op op) {
    return op.outputNames().stream()
        .flatMap(name -> flow.tensor(name).stream())
        .anyMatch(type -> type.shape().contains(TensorType.UNKNOWN));
  }

  private boolean reducesBatch(Op op) {
    Optional<Reduction> reduction = Reduction.of(op);
    if (reduction.isEmpty()) {
      return OpTraits.has(op, Trait.AVERAGES)
          || OpTraits.has(op, Trait.TOTALS)
          || ReducedLoss.of(op).isPresent();
    }

    String x = op.firstInput(Slots.X).orElse(Var.EMPTY);
    return reduction
        .get()
        .isOver(axes.likeliest(x), flow.tensor(x).map(TensorType::rank).orElse(0));
  }

  private Kind reduced(int index, boolean ragged) {
    Op op = flow.op(index);
    Optional<ReducedLoss> loss = ReducedLoss.of(op);
    if (OpTraits.has(op, Trait.TOTALS) || loss.filter(ReducedLoss::sums).isPresent()) {
      if (Reduction.of(op).filter(this::isInDoubt).isPresent()) {
        couple(
            index, "sums over an axis that Scull takes for the batch, but the shapes leave doubt");
      }
      return Kind.SUM;
    }
    if (!OpTraits.has(op, Trait.AVERAGES) && loss.isEmpty()) {
      couple(index, SampleMixing.REDUCES);
    } else if (ragged || loss.filter(ReducedLoss::weighsSamples).isPresent()) {
      couple(index, "averages over a number of values that differs between trainers");
    }
    return Kind.MEAN;
  }

  private boolean isInDoubt(Reduction reduction) {
    String x = reduction.op().firstInput(Slots.X).orElse(Var.EMPTY);
    return !reduction.isOverAll()
        && axes.of(x).isEmpty()
        && reduction.axes().size() < flow.tensor(x).map(TensorType::rank).orElse(0);
  }

  private Kind afterReduction(int index, Set<Kind> inputs) {
    Op op = flow.op(index);
    Kind kind = inputs.contains(Kind.MEAN) ? Kind.MEAN : Kind.SUM;
    boolean divides = op.type().equals("elementwise_div");
    Kind divisor = op.firstInput(Slots.Y).map(this::kindOf).orElse(Kind.FIXED);
    if (divides && divisor == Kind.SIZE && !inputs.contains(Kind.MEAN)) {
      return Kind.MEAN;
    }
    if (divides && divisor == Kind.SUM) {
      couple(index, "divides by a total of each trainer's own batch");
      return Kind.MEAN;
    }
    long reduced = flow.reads(index).stream().filter(name -> kindOf(name) != Kind.FIXED).count();
    boolean scales =
        (op.type().equals("elementwise_mul")
                && reduced == 1
                && op.inputNames().size() == flow.reads(index).size())
            || (divides && divisor == Kind.FIXED);
    boolean adds = OpTraits.has(op, Trait.LINEAR);
    boolean rearranges =
        OpTraits.has(op, Trait.AVERAGES)
            || op.type().equals("reduce_sum")
            || OpTraits.has(op, Trait.REARRANGES);
    if (inputs.size() > 1 || !(scales || adds || rearranges)) {
      couple(index, "works on a mean or sum of each trainer's own batch");
    } else if (kind == Kind.SUM
        && adds
        && flow.reads(index).stream()
            .anyMatch(name -> kindOf(name) == Kind.FIXED && dependsOnWeights(name))) {
      couple(index, "adds a penalty to a summed loss, so each trainer counts it");
    }
    return kind;
  }

  private void couple(int op, String how) {
    couplings.add(new Coupling(op, how));
  }

  /** Labels and counts are often declared as sequences, though each has one step. */
  private static boolean hasSteps(Feed feed) {
    return feed.type().lodLevel() > 0
        && (feed.rows().isPresent() || feed.type().dataType() == DataType.FLOAT32);
  }
}
