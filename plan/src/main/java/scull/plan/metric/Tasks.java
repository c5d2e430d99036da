package scull.plan.metric;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Multiset;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.batch.Seeds;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;
import scull.plan.metric.Task.Goal;
import scull.plan.model.Model;

/** Finds what a model predicts, from its auc ops and its losses. */
public final class Tasks {
  static final String LABEL = "Label";
  static final ImmutableSet<String> SIGMOID = ImmutableSet.of("sigmoid");
  static final ImmutableSet<String> SOFTMAX = ImmutableSet.of("softmax");

  private static final String IGNORE_INDEX = "ignore_index";
  private static final long USUAL_IGNORE_INDEX = -100;

  /** Paddle's auc op leaves out negative labels. */
  private static final long UNLABELLED = -1;

  /** More columns than this are positions or tags, and not tasks. */
  private static final int MOST_COLUMNS = 8;

  private final Lineage lineage;
  private final Dataflow flow;

  private Tasks(Lineage lineage) {
    this.lineage = lineage;
    this.flow = lineage.flow();
  }

  /** Those of its tasks or, if none is found, the unread results of final activations. */
  public static ImmutableList<String> predictions(Model model) {
    Lineage lineage = new Lineage(model);
    ImmutableList<String> shown =
        of(model, lineage).stream().map(Task::shown).distinct().collect(toImmutableList());
    return shown.isEmpty()
        ? model.main().root().ops().stream()
            .filter(op -> Lineage.isForward(op) && OpTraits.has(op, OpTraits.Trait.PREDICTS))
            .flatMap(op -> op.outputNames().stream())
            .filter(name -> lineage.flow().readers(name).isEmpty())
            .collect(toImmutableList())
        : shown;
  }

  /** With distinct names. Where an auc op measures a label, its prediction is the one meant. */
  static ImmutableList<Task> of(Model model, Lineage lineage) {
    Tasks finder = new Tasks(lineage);
    List<Task> trained = finder.trained(model);
    List<Task> measured =
        model.main().root().ops().stream()
            .flatMap(op -> finder.measured(op, trained).stream())
            .toList();
    Set<List<Object>> seen = new HashSet<>();
    Multiset<String> names = HashMultiset.create();
    return Stream.concat(
            measured.stream(),
            trained.stream().filter(task -> measured.stream().noneMatch(it -> covers(it, task))))
        .filter(task -> seen.add(List.of(task.name(), task.prediction(), task.goal())))
        .map(
            task -> {
              int earlier = names.add(task.name(), 1);
              return earlier == 0 ? task : task.named(task.name() + "_" + (earlier + 1));
            })
        .collect(toImmutableList());
  }

  private static boolean covers(Task measured, Task trained) {
    return measured.name().equals(trained.name()) && trained.goal() == Goal.YES_OR_NO;
  }

  private Optional<Task> measured(Op op, List<Task> trained) {
    if (!op.type().equals("auc")) {
      return Optional.empty();
    }
    return op.firstInput("Predict")
        .filter(scores -> lineage.columns(scores) <= 2)
        .flatMap(
            scores ->
                op.firstInput(LABEL)
                    .map(
                        label ->
                            task(
                                Goal.YES_OR_NO,
                                scores,
                                positive(scores),
                                label,
                                false,
                                lineage.columns(scores) == 2)))
        .map(
            task ->
                task.ignoring(
                    trained.stream()
                        .filter(loss -> covers(task, loss))
                        .flatMap(loss -> loss.ignore().stream())
                        .findFirst()
                        .orElse(UNLABELLED)));
  }

  /** Of {@code concat([1 - p, p])}, it is {@code p}. */
  private String positive(String scores) {
    return lineage
        .writer(scores)
        .filter(op -> op.type().equals("concat") && op.input(Slots.X).size() == 2)
        .map(op -> op.input(Slots.X))
        .filter(
            both ->
                lineage
                    .writer(both.get(0))
                    .filter(op -> op.distinctInputs().contains(both.get(1)))
                    .isPresent())
        .map(both -> both.get(1))
        .or(() -> lineage.writer(scores).flatMap(this::softmaxWithoutLabel))
        .orElse(scores);
  }

  private List<Task> trained(Model model) {
    List<String> losses = Stream.concat(model.loss().stream(), Seeds.losses(flow)).toList();
    BitSet inLoss = flow.withSources(flow.lastWriters(losses));
    List<Task> found = new ArrayList<>();
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      if (Lineage.isForward(op)) {
        Stream.concat(classified(op), inLoss.get(index) ? estimated(op).stream() : Stream.empty())
            .filter(task -> !lineage.isLearnt(task.label()) && !lineage.isConstant(task.label()))
            .forEach(found::add);
      }
    }
    return found;
  }

  private Stream<Task> classified(Op op) {
    Optional<String> scores = op.firstInput(Slots.X);
    Optional<String> label = op.firstInput(LABEL);
    return switch (op.type()) {
      case "log_loss" -> yesOrNo(op.firstInput("Predicted"), op.firstInput("Labels"), false);
      case "bce_loss" -> yesOrNo(scores, label, false);
      case "sigmoid_cross_entropy_with_logits" ->
          yesOrNo(scores, label, true).map(task -> ignoringAs(op, task));
      case "cross_entropy", "cross_entropy2" -> amongClasses(op, scores, scores, false);
      // The softmax of log-probabilities is the probabilities.
      case "nll_loss" ->
          scores.filter(name -> lineage.shape(name).size() == 2).isPresent()
              ? amongClasses(op, scores, scores, true)
              : Stream.empty();
      case "softmax_with_cross_entropy" ->
          amongClasses(op, op.firstOutput("Softmax"), softmaxWithoutLabel(op), false);
      default -> Stream.empty();
    };
  }

  /** The softmax that a loss op gives of its logits cannot be had without the label. */
  private Optional<String> softmaxWithoutLabel(Op loss) {
    return loss.firstInput("Logits").map(logits -> activated(logits, SOFTMAX));
  }

  private Stream<Task> yesOrNo(Optional<String> scores, Optional<String> label, boolean logits) {
    if (scores.isEmpty() || label.isEmpty()) {
      return Stream.empty();
    }
    String shown = logits ? activated(scores.get(), SIGMOID) : scores.get();
    Task task = task(Goal.YES_OR_NO, scores.get(), shown, label.get(), logits, false);
    long columns = lineage.columns(scores.get());
    return lineage.shape(scores.get()).size() == 2 && columns > 1 && columns <= MOST_COLUMNS
        ? LongStream.range(0, columns).mapToObj(task::ofColumn)
        : Stream.of(task);
  }

  private Stream<Task> amongClasses(
      Op op, Optional<String> scores, Optional<String> shown, boolean logits) {
    Optional<String> label = op.firstInput(LABEL);
    if (scores.isEmpty() || shown.isEmpty() || label.isEmpty()) {
      return Stream.empty();
    }
    long classes = lineage.columns(scores.get());
    long axis = op.integer("axis", -1);
    if (classes < 2 || (axis != -1 && axis != lineage.shape(scores.get()).size() - 1)) {
      return Stream.empty();
    }
    Goal goal = classes == 2 ? Goal.YES_OR_NO : Goal.ONE_OF_MANY;
    return Stream.of(
        ignoringAs(op, task(goal, scores.get(), shown.get(), label.get(), logits, true)));
  }

  private static Task ignoringAs(Op loss, Task task) {
    return task.ignoring(loss.integer(IGNORE_INDEX, USUAL_IGNORE_INDEX));
  }

  /** Paddle builds squared and absolute errors of a subtraction and another op. */
  private Optional<Task> estimated(Op op) {
    boolean isError =
        switch (op.type()) {
          case "huber_loss", "smooth_l1_loss", "squared_l2_distance" -> true;
          case "elementwise_sub" -> op.outputNames().stream().anyMatch(this::losesItsSign);
          default -> false;
        };
    if (!isError || op.input(Slots.X).size() != 1 || op.input(Slots.Y).size() != 1) {
      return Optional.empty();
    }
    String first = op.input(Slots.X).get(0);
    String second = op.input(Slots.Y).get(0);
    String estimate = lineage.isLearnt(first) ? first : second;
    String label = lineage.isLearnt(first) ? second : first;
    return lineage.isLearnt(estimate)
            && !lineage.isLearnt(label)
            && !lineage.feedsOf(label).isEmpty()
        ? Optional.of(task(Goal.QUANTITY, estimate, estimate, label, false, false))
        : Optional.empty();
  }

  private boolean losesItsSign(String difference) {
    return flow.readers(difference).stream()
        .map(flow::op)
        .anyMatch(
            op ->
                switch (op.type()) {
                  case "abs", "square", "squared_l2_norm", "pow", "elementwise_pow" -> true;
                  case "elementwise_mul" -> op.distinctInputs().size() == 1;
                  default -> false;
                });
  }

  /** The model's own probabilities, if it computes them of these logits. */
  private String activated(String logits, Set<String> activation) {
    return lineage
        .reader(logits, activation)
        .or(() -> lineage.reader(lineage.unchanged(logits), activation))
        .flatMap(op -> op.firstOutput(Slots.OUT))
        .orElse(logits);
  }

  private Task task(
      Goal goal, String prediction, String shown, String label, boolean logits, boolean classes) {
    return new Task(
        lineage.nameOf(label),
        goal,
        prediction,
        shown,
        label,
        logits,
        classes,
        Optional.empty(),
        Optional.empty());
  }
}
