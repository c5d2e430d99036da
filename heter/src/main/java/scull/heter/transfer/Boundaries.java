package scull.heter.transfer;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.heter.step.Placement;
import scull.heter.step.Step;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;

/** What crosses each link of a placed program: only the values that are live at that cut. */
public final class Boundaries {
  static final DiagnosticType CANNOT_TRAVEL =
      DiagnosticType.error(
          "cannot-travel",
          "\"%s\" would have to go from stage %d to stage %d, but %s",
          "give the ops that write and read it one label, or cast it before the cut");
  static final DiagnosticType SHARED_STATE =
      DiagnosticType.error(
          "shared-state",
          "\"%s\" changes from step to step, and stages %s all use it, but only one stage can keep it",
          "give the ops that use it one label, or give each its own variable");
  static final DiagnosticType MISPLACED =
      DiagnosticType.error(
          "misplaced-op",
          "this op has no stage, or one that runs before an op that it depends on",
          "run the pass place just before transfer");

  private final Step step;
  private final int count;
  private final int[] stages;
  private final List<List<Link.Crossing>> forward = new ArrayList<>();
  private final List<List<Link.Crossing>> backward = new ArrayList<>();

  /** Throws if the runtime could not carry the placement out. */
  public Boundaries(Step step, Diagnostics diagnostics) {
    this.step = step;
    this.count = Placement.devices(step.program()).size();
    this.stages =
        step.program().root().ops().stream()
            .mapToInt(op -> Placement.of(op).map(Placement::stage).orElse(-1))
            .toArray();
    for (int stage = 0; stage < count; stage++) {
      forward.add(new ArrayList<>());
      backward.add(new ArrayList<>());
    }
    checkOrder();
    checkState(diagnostics);
    Map<Dataflow.Definition, TreeMap<Integer, Integer>> firstReaders =
        new TreeMap<>(
            Comparator.comparingInt(Dataflow.Definition::writer)
                .thenComparing(Dataflow.Definition::name));
    for (int op = 0; op < step.size(); op++) {
      for (Dataflow.Definition value : step.inputs(op)) {
        if (stages[op] != home(value)) {
          firstReaders
              .computeIfAbsent(value, unused -> new TreeMap<>())
              .putIfAbsent(stages[op], op);
        }
      }
    }
    firstReaders.forEach((value, readers) -> route(value, readers, diagnostics));
    diagnostics.throwIfErrors();
  }

  public int stageCount() {
    return count;
  }

  /** The stage of an op that is no constant. */
  int stage(int op) {
    return stages[op];
  }

  /** The message that a stage sends to a neighbour. */
  public Link link(int from, int to) {
    return new Link(from, to, ImmutableList.copyOf((from < to ? forward : backward).get(from)));
  }

  /** Every link, in the order in which a batch takes them. */
  public List<Link> links() {
    return Stream.concat(
            IntStream.range(1, count).mapToObj(to -> link(to - 1, to)),
            IntStream.range(1, count).mapToObj(back -> link(count - back, count - back - 1)))
        .toList();
  }

  private int home(Dataflow.Definition value) {
    return value.writer() == Dataflow.ENTRY ? 0 : stages[value.writer()];
  }

  /** A stage keeps what it receives, so a value crosses no link twice. */
  private void route(
      Dataflow.Definition value, NavigableMap<Integer, Integer> readers, Diagnostics diagnostics) {
    int home = home(value);
    Map.Entry<Integer, Integer> some = readers.firstEntry();
    step.obstacle(value)
        .ifPresent(
            why ->
                diagnostics.report(
                    CANNOT_TRAVEL
                        .with(value.name(), home, some.getKey(), why)
                        .at(some.getValue(), step.op(some.getValue()))));
    for (int from = home; from < readers.lastKey(); from++) {
      Map.Entry<Integer, Integer> next = readers.higherEntry(from);
      forward.get(from).add(new Link.Crossing(value, home, next.getKey(), next.getValue()));
    }
    for (int from = home; from > readers.firstKey(); from--) {
      Map.Entry<Integer, Integer> next = readers.lowerEntry(from);
      backward.get(from).add(new Link.Crossing(value, home, next.getKey(), next.getValue()));
    }
  }

  private void checkOrder() {
    for (int op = 0; op < step.size(); op++) {
      int turn = turn(op);
      if (!step.isConstant(op)
          && (stages[op] < 0
              || step.predecessors(op).stream()
                  .anyMatch(earlier -> !step.isConstant(earlier) && turn(earlier) > turn))) {
        throw new ScullException(MISPLACED.with().at(op, step.op(op)));
      }
    }
  }

  /**
   * A batch visits the stages' forward halves in order, and then their backward halves in reverse.
   */
  private int turn(int op) {
    return step.isBackward(op) ? 2 * count - 1 - stages[op] : stages[op];
  }

  private void checkState(Diagnostics diagnostics) {
    Dataflow flow = step.flow();
    for (Var var : step.program().root().vars()) {
      String name = var.name();
      if (step.isState(name)) {
        List<Integer> users =
            Stream.concat(flow.readers(name).stream(), flow.writers(name).stream())
                .map(op -> stages[op])
                .distinct()
                .sorted()
                .toList();
        if (users.size() > 1) {
          int writer = flow.writers(name).get(0);
          diagnostics.report(SHARED_STATE.with(name, users).at(writer, step.op(writer)));
        }
      }
    }
  }
}
