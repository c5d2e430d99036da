package scull.plan.model;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Lists;
import com.google.common.collect.Streams;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Admission;
import scull.ir.analysis.Dataflow;
import scull.ir.analysis.WellFormedness;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;
import scull.plan.spec.JobSpec;

/**
 * What a training program is.
 *
 * @param main the user's program, with every feed and every update marked as one
 * @param feeds in the order of the data's slots, if {@code feedsAreOrdered}
 * @param kept what the user may want to read: the loss, metrics, predictions and the keep list
 * @param state what the forward pass carries from step to step, such as running means
 */
public record Model(
    Source source,
    Program main,
    Optional<String> loss,
    ImmutableList<Feed> feeds,
    boolean feedsAreOrdered,
    ImmutableMap<String, Parameter> parameters,
    ImmutableMap<String, Embedding> embeddings,
    ImmutableSet<String> kept,
    ImmutableList<String> state) {
  static final DiagnosticType UNKNOWN_VARIABLE =
      DiagnosticType.error(
          "unknown-variable", "%s names \"%s\", which is no variable of the program", "%3$s");
  static final DiagnosticType UNINITIALIZED =
      DiagnosticType.warning(
          "uninitialized",
          "the startup program does not set %s",
          "check that the two programs were saved together, or supply the values with run --load");

  /** Analyses a program. Throws if it is not well formed. */
  public static Model of(Source source, JobSpec spec, Diagnostics diagnostics) {
    Admission.check(source.main()).forEach(diagnostics::report);
    Admission.check(source.startup()).forEach(diagnostics::report);
    diagnostics.throwIfErrors();

    List<String> order = spec.feeds().isEmpty() ? source.feeds() : spec.feeds();
    requireDeclared(source.main(), "the list of feeds", order, spec.location("feeds"), diagnostics);
    Optional<String> stated = spec.loss().or(source::loss);
    requireDeclared(
        source.main(),
        "the loss setting",
        stated.stream().toList(),
        spec.location("loss"),
        diagnostics);
    diagnostics.throwIfErrors();

    Program main = UnmarkedUpdates.marked(Feeds.marked(source.main(), order));
    Dataflow flow = Dataflow.of(main);
    checkReads(main, source, diagnostics);
    Optional<String> loss = stated.or(() -> Losses.find(flow));
    ImmutableMap<String, Parameter> parameters =
        Parameter.findAll(flow, Dataflow.of(source.startup()));
    ImmutableMap<String, Embedding> embeddings = Embedding.findAll(flow);
    ImmutableSet<String> kept =
        Streams.concat(
                loss.stream(), source.fetches().stream(), spec.keep().stream(), results(flow))
            .filter(name -> flow.var(name).isPresent())
            .collect(toImmutableSet());
    ImmutableList<Feed> feeds = Feeds.describe(flow, order, embeddings, spec, diagnostics);
    diagnostics.throwIfErrors();
    return new Model(
        source,
        main,
        loss,
        feeds,
        !order.isEmpty(),
        parameters,
        embeddings,
        kept,
        state(flow, parameters.keySet()));
  }

  public Program startup() {
    return source.startup();
  }

  public Dataflow flow() {
    return Dataflow.of(main);
  }

  /** Reports each name that the program does not declare, with the nearest one that it does. */
  public static void requireDeclared(
      Program program, String what, List<String> names, String location, Diagnostics diagnostics) {
    Dataflow flow = Dataflow.of(program);
    List<String> declared = Lists.transform(program.root().vars(), Var::name);
    names.stream()
        .filter(name -> flow.var(name).isEmpty())
        .limit(Wording.MOST_SUGGESTIONS)
        .forEach(
            name ->
                diagnostics.report(
                    UNKNOWN_VARIABLE
                        .with(what, name, Wording.suggestion(name, declared))
                        .at(location)));
  }

  /** Paddle lets gradient ops and control flow name values that never come to exist. */
  private static void checkReads(Program main, Source source, Diagnostics diagnostics) {
    Program startup = source.startup();
    Dataflow flow = Dataflow.of(main);
    Set<String> uninitialized = new LinkedHashSet<>();
    for (WellFormedness.UnsetRead read : WellFormedness.unsetReads(main, startup)) {
      if (read.block() == 0 && flow.isPersistable(read.name())) {
        uninitialized.add(read.name());
      } else if (read.block() == 0
          && !read.op().role().isBackward()
          && read.op().subBlocks().isEmpty()
          && OpTraits.isPure(read.op())) {
        diagnostics.report(read.diagnostic());
      }
    }
    uninitialized.removeAll(source.values().names());
    if (!uninitialized.isEmpty() && !startup.root().ops().isEmpty()) {
      diagnostics.report(UNINITIALIZED.with(Wording.list(uninitialized)));
    }
  }

  /** Metrics, and what looks like a prediction: the unread result of a final activation. */
  private static Stream<String> results(Dataflow flow) {
    return flow.program().root().ops().stream()
        .flatMap(
            op ->
                op.outputNames().stream()
                    .filter(
                        name ->
                            OpTraits.has(op, OpTraits.Trait.METRIC)
                                || op.isTarget().orElse(false)
                                || (OpTraits.has(op, OpTraits.Trait.PREDICTS)
                                    && flow.readers(name).isEmpty())));
  }

  private static ImmutableList<String> state(Dataflow flow, Set<String> parameters) {
    return flow.program().root().vars().stream()
        .filter(
            var ->
                var.persistable() && var.tensor().isPresent() && !parameters.contains(var.name()))
        .map(Var::name)
        .filter(
            name ->
                flow.writers(name).stream()
                    .anyMatch(
                        op ->
                            !Optimizer.isUpdate(flow.op(op))
                                && (flow.reads(op).contains(name)
                                    || !flow.entryReaders(name).isEmpty())))
        .filter(name -> !StepCounter.isOne(flow, name))
        .collect(toImmutableList());
  }
}
