package scull.plan.metric;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Lists;
import com.google.common.collect.Streams;
import com.google.common.math.LongMath;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Wording;
import scull.plan.metric.Task.Goal;
import scull.plan.model.Model;
import scull.plan.spec.MetricSpec;
import scull.plan.spec.MetricSpec.Kind;

/** Completes the entries of {@code metrics} from one model, and checks them against it. */
final class StatedMetrics {
  static final DiagnosticType UNKNOWN_VARIABLE =
      DiagnosticType.error(
          "unknown-variable",
          "metric \"%s\" names \"%s\", which is no variable of the program",
          "%3$s A column of the data needs a feed, which no op has to read");
  static final DiagnosticType NOT_COMPUTED =
      DiagnosticType.error(
          "metric-variable",
          "metric \"%s\" names \"%s\", which evaluation does not compute for each batch",
          "name a feed or a result of the forward pass; not a gradient, a table or a running value");
  static final DiagnosticType NO_TASK =
      DiagnosticType.error(
          "metric-task",
          "metric \"%s\" fits none of the tasks that the model's losses show: %s",
          "state both its \"prediction\" and its \"label\"");
  static final DiagnosticType MISFIT =
      DiagnosticType.error("metric-shape", "metric \"%s\" %s", "%3$s");

  private static final ImmutableSet<String> OF_CLASS_LOGITS =
      ImmutableSet.of("log_softmax", "softmax", "softmax_with_cross_entropy");
  private static final ImmutableSet<String> OF_LOGITS =
      ImmutableSet.of("sigmoid", "sigmoid_cross_entropy_with_logits");

  /** One of the two is empty. */
  record Outcome(List<Metric> metrics, List<Diagnostic> faults) {}

  private final Model model;
  private final Lineage lineage;
  private final Dataflow flow;
  private final ImmutableList<Task> tasks;
  private final ImmutableMap<String, String> counters;

  StatedMetrics(Model model, Lineage lineage) {
    this.model = model;
    this.lineage = lineage;
    this.flow = lineage.flow();
    this.tasks = Tasks.of(model, lineage);
    this.counters = Counters.of(model, lineage);
  }

  static Metric of(String name, MetricSpec stated, Task task) {
    return new Metric(
        name,
        stated.kind(),
        task.prediction(),
        Optional.of(task.label()),
        stated.group(),
        stated.mask(),
        stated.weight(),
        stated.ignore().or(task::ignore),
        stated.column().or(task::column),
        stated.logits().orElse(task.logits()),
        task.classes(),
        stated.top().orElse(1L),
        false,
        Optional.empty());
  }

  /** An entry that fits several tasks gives a metric for each. */
  Outcome resolve(String name, MetricSpec stated) {
    List<Metric> metrics = stated.kind().compares() ? compared(name, stated) : own(name, stated);
    List<Diagnostic> faults =
        Streams.concat(
                Stream.of(stated.prediction(), stated.group(), stated.mask(), stated.weight())
                    .flatMap(Optional::stream)
                    .filter(variable -> flow.var(variable).isEmpty()),
                stated.label().filter(label -> !isTask(label)).stream(),
                metrics.stream().flatMap(Metric::variables))
            .distinct()
            .flatMap(variable -> unusable(name, variable).stream())
            .toList();
    if (faults.isEmpty() && metrics.isEmpty()) {
      String known =
          tasks.isEmpty() ? "there is none" : Wording.list(Lists.transform(tasks, Task::name));
      faults = List.of(NO_TASK.with(name, known));
    } else if (faults.isEmpty()) {
      faults = metrics.stream().flatMap(metric -> misfit(metric).stream()).toList();
    }
    return new Outcome(faults.isEmpty() ? metrics : List.of(), faults);
  }

  private boolean isTask(String name) {
    return tasks.stream().anyMatch(task -> task.name().equals(name));
  }

  private List<Metric> own(String name, MetricSpec stated) {
    String named = stated.prediction().orElseThrow();
    String variable = stated.kind() == Kind.SUM ? counters.getOrDefault(named, named) : named;
    boolean hasRows = flow.isFeed(variable) || lineage.shape(variable).contains(TensorType.UNKNOWN);
    return List.of(
        new Metric(
            name,
            stated.kind(),
            variable,
            Optional.empty(),
            Optional.empty(),
            stated.mask(),
            stated.weight(),
            Optional.empty(),
            stated.column(),
            false,
            false,
            1,
            !hasRows && !startsWithTheBatch(variable),
            stated.better()));
  }

  /** In a model whose feeds have a fixed number of samples. */
  private boolean startsWithTheBatch(String variable) {
    List<Long> shape = lineage.shape(variable);
    return !shape.isEmpty()
        && model.feeds().stream().anyMatch(feed -> feed.type().shape().indexOf(shape.get(0)) == 0);
  }

  private List<Metric> compared(String name, MetricSpec stated) {
    if (stated.prediction().isPresent() && stated.label().flatMap(flow::var).isPresent()) {
      return List.of(of(name, stated, asStated(stated)));
    }
    List<Task> named = tasks.stream().filter(task -> isMeant(task, stated)).toList();
    List<Task> suited = named.stream().filter(task -> suits(stated.kind(), task.goal())).toList();
    List<Task> chosen = suited.isEmpty() ? named : suited;
    return chosen.stream()
        .map(task -> of(chosen.size() == 1 ? name : task.name() + "_" + name, stated, task))
        .collect(toImmutableList());
  }

  private boolean isMeant(Task task, MetricSpec stated) {
    return stated.prediction().map(name -> isPrediction(name, task)).orElse(true)
        && stated.label().map(name -> isLabel(name, task)).orElse(true)
        && (stated.column().isEmpty()
            || task.column().isEmpty()
            || task.column().equals(stated.column()));
  }

  private boolean isPrediction(String name, Task task) {
    return Stream.of(task.prediction(), task.shown())
        .anyMatch(own -> lineage.unchanged(own).equals(lineage.unchanged(name)));
  }

  private boolean isLabel(String name, Task task) {
    return task.name().equals(name)
        || task.label().equals(name)
        || lineage.feedsOf(task.label()).equals(Set.of(name));
  }

  private static boolean suits(Kind kind, Goal goal) {
    return switch (kind) {
      case MAE, RMSE -> goal == Goal.QUANTITY;
      case ACCURACY, LOG_LOSS -> goal != Goal.QUANTITY;
      case CALIBRATION -> goal != Goal.ONE_OF_MANY;
      default -> goal == Goal.YES_OR_NO;
    };
  }

  /** The ops around the prediction tell whether it holds logits, and whether classes. */
  private Task asStated(MetricSpec stated) {
    String prediction = stated.prediction().orElseThrow();
    String label = stated.label().orElseThrow();
    Optional<Task> known =
        tasks.stream().filter(it -> it.prediction().equals(prediction)).findFirst();
    String writer = lineage.writer(prediction).map(op -> op.type()).orElse("");
    boolean ofClasses =
        writer.equals("log_softmax")
            || (!writer.equals("softmax")
                && lineage.reader(prediction, OF_CLASS_LOGITS).isPresent());
    long columns = lineage.columns(prediction);
    boolean classes =
        columns > 1
            && (ofClasses
                || writer.equals("softmax")
                || (stated.column().isEmpty()
                    && !writer.equals("sigmoid")
                    && width(prediction) == LongMath.saturatedMultiply(columns, width(label))));
    boolean logits = ofClasses || lineage.reader(prediction, OF_LOGITS).isPresent();
    return new Task(
        label,
        Goal.YES_OR_NO,
        prediction,
        prediction,
        label,
        known.map(Task::logits).orElse(logits),
        known.map(Task::classes).orElse(classes),
        Optional.empty(),
        tasks.stream()
            .filter(task -> isLabel(label, task))
            .flatMap(task -> task.ignore().stream())
            .findFirst());
  }

  /** The values in a row, as far as the shape tells. */
  private long width(String name) {
    return lineage.shape(name).stream()
        .skip(1)
        .filter(extent -> extent > 0)
        .reduce(1L, LongMath::saturatedMultiply);
  }

  private Optional<Diagnostic> unusable(String metric, String name) {
    if (flow.var(name).isEmpty()) {
      List<String> declared = Lists.transform(model.main().root().vars(), Var::name);
      return Optional.of(UNKNOWN_VARIABLE.with(metric, name, Wording.suggestion(name, declared)));
    }
    List<Integer> sources = flow.sourcesOf(name);
    boolean isComputed =
        !flow.isPersistable(name)
            && lineage.writer(name).isPresent()
            && sources.stream().noneMatch(op -> flow.op(op).type().equals("auc"));
    boolean isWeight =
        model.parameters().containsKey(name) && !model.embeddings().containsKey(name);
    return flow.tensor(name).isPresent() && (flow.isFeed(name) || isWeight || isComputed)
        ? Optional.empty()
        : Optional.of(NOT_COMPUTED.with(metric, name));
  }

  /** Only what the declared shapes make certain. Evaluation checks the rest. */
  private Optional<Diagnostic> misfit(Metric metric) {
    String name = metric.name();
    String prediction = metric.prediction();
    long columns = lineage.columns(prediction);
    if (metric.column().isPresent()) {
      List<Long> extents = metric.variables().map(lineage::columns).toList();
      long column = metric.column().get();
      return extents.stream().allMatch(extent -> extent > 0 && extent <= column)
          ? Optional.of(
              MISFIT.with(
                  name,
                  "has column "
                      + column
                      + ", but \""
                      + prediction
                      + "\" has "
                      + Wording.count(columns, "column"),
                  "count the columns from 0"))
          : Optional.empty();
    }
    if (metric.classes() && columns > 2 && !suits(metric.kind(), Goal.ONE_OF_MANY)) {
      return Optional.of(
          MISFIT.with(
              name,
              "needs one score for a sample, but \""
                  + prediction
                  + "\" has "
                  + columns
                  + " classes",
              "choose a class with \"column\", or use accuracy or log_loss"));
    }
    if (metric.top() > 1 && !metric.classes()) {
      return Optional.of(
          MISFIT.with(
              name,
              "has \"top\", but \"" + prediction + "\" has no score for each class",
              "remove \"top\""));
    }
    if (metric.wholeBatch() && (metric.mask().isPresent() || metric.weight().isPresent())) {
      return Optional.of(
          MISFIT.with(
              name,
              "is masked or weighted, but \"" + prediction + "\" has no value for each sample",
              "name the variable of which that is the mean or the sum"));
    }
    String judged = metric.label().map(lineage::unchanged).orElse(prediction);
    return Streams.concat(metric.group().stream(), metric.mask().stream(), metric.weight().stream())
        .filter(other -> flow.isFeed(other) && flow.isFeed(judged))
        .filter(other -> width(other) > 1 && width(other) != width(judged))
        .findFirst()
        .map(
            other ->
                MISFIT.with(
                    name,
                    "cannot match \""
                        + other
                        + "\" of shape "
                        + lineage.shape(other)
                        + " with \""
                        + judged
                        + "\" of shape "
                        + lineage.shape(judged),
                    "name a variable with one value for each sample"));
  }
}
