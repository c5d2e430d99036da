package scull.job.serve;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Supplier;
import java.util.stream.Stream;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Admission;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;
import scull.ir.op.OpTraits;
import scull.job.json.Json;
import scull.job.manifest.JobManifest;
import scull.job.runtime.QuickPrediction;
import scull.passes.Role;
import scull.passes.eval.KeepPrediction;
import scull.passes.prune.PruneVars;
import scull.passes.serve.LocalizeLookups;
import scull.passes.serve.PruneBlocks;
import scull.passes.serve.Signature;
import scull.plan.Names;
import scull.plan.metric.Tasks;
import scull.plan.model.Feed;
import scull.plan.model.Model;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;

/**
 * The part of a model that computes some results, in test mode and with local lookups.
 *
 * @param model the whole model, which knows what is a parameter
 * @param role has the model's whole startup program
 */
record Prediction(Model model, Role role, ImmutableList<String> fetches) {
  static final DiagnosticType NO_FETCHES =
      DiagnosticType.error(
          "no-fetches",
          "the program does not say what it predicts",
          "name the variables with --fetch");
  static final DiagnosticType UNKNOWN_FETCH =
      DiagnosticType.error(
          "unknown-variable", "--fetch names \"%s\", which is no variable of the program", "%2$s");
  static final DiagnosticType NO_PREDICTION =
      DiagnosticType.error(
          "unknown-variable",
          "--fetch names \"%s\", which is no variable of the program",
          "%2$s Without --fetch you get the model's predictions: %3$s");
  static final DiagnosticType NOT_PREDICTED =
      DiagnosticType.error(
          "not-predicted",
          "\"%s\" cannot be fetched: the forward pass does not give it a tensor",
          "fetch a result of the forward pass; gradients and the optimizer are left out");

  /**
   * @param source a training or a forward program, a saved inference model, or a rewritten program
   * @param asked if empty, the model's predictions
   */
  static Prediction of(Source source, List<String> asked) {
    Diagnostics faults = new Diagnostics();
    Admission.check(source.main()).forEach(faults::report);
    Admission.check(source.startup()).forEach(faults::report);
    faults.throwIfErrors();
    Signature saved = Signature.of(source.main());
    Role whole = new Role(source.name(), Signature.strip(source.main()), source.startup());
    if (LocalizeLookups.appliesTo(whole.main())) {
      whole = new LocalizeLookups().apply(whole);
    }
    ImmutableList<String> feeds = source.feeds().isEmpty() ? saved.feeds() : source.feeds();
    // What the analysis warns of concerns training.
    Model model = Model.of(sourceOf(whole, feeds), JobSpec.builder().build(), new Diagnostics());
    ImmutableList<String> fetches =
        ImmutableSet.copyOf(asked.isEmpty() ? predictions(model, source, saved) : asked).asList();
    if (fetches.isEmpty()) {
      throw new UsageException(NO_FETCHES.with());
    }
    requireDeclared(model, fetches, () -> predictions(model, source, saved));
    Role role = cut(whole.withMain(model.main()), fetches);
    Dataflow flow = Dataflow.of(role.main());
    for (String name : fetches) {
      Var var = flow.var(name).orElseThrow();
      boolean isSet = var.persistable() || var.is(Var.Flag.FEED) || !flow.writers(name).isEmpty();
      if (!isSet || var.tensor().isEmpty()) {
        throw new UsageException(NOT_PREDICTED.with(name));
      }
    }
    return new Prediction(model, role, fetches);
  }

  static Source sourceOf(Role role, ImmutableList<String> feeds) {
    return new Source(
        role.name(),
        role.main(),
        role.startup(),
        Optional.empty(),
        feeds,
        ImmutableList.of(),
        Optional.empty());
  }

  /** Only what these results need, and the declarations of all feeds. */
  static Role cut(Role role, Collection<String> results) {
    ImmutableSet<String> kept = ImmutableSet.copyOf(results);
    Program forward = new PruneBlocks().apply(new KeepPrediction(kept).apply(role).main());
    return role.withMain(new PruneVars(kept).apply(forward));
  }

  /**
   * Those of its fetch ops, or else the source's own, or else what its losses and metrics judge.
   */
  private static List<String> predictions(Model model, Source source, Signature saved) {
    if (!saved.fetches().isEmpty()) {
      return saved.fetches();
    }
    Dataflow flow = model.flow();
    List<String> stated = source.fetches().stream().filter(name -> !isFigure(flow, name)).toList();
    List<String> found = stated.isEmpty() ? Tasks.predictions(model) : stated;
    return found.isEmpty() ? source.fetches() : found;
  }

  /** Whether it describes a whole batch, as a loss or a metric does. */
  private static boolean isFigure(Dataflow flow, String name) {
    return flow.tensor(name)
            .filter(type -> type.rank() <= 1 && type.elements().equals(OptionalLong.of(1)))
            .isPresent()
        || flow.writers(name).stream()
            .anyMatch(op -> OpTraits.has(flow.op(op), OpTraits.Trait.METRIC));
  }

  private static void requireDeclared(
      Model model, List<String> fetches, Supplier<List<String>> predictions) {
    Dataflow flow = model.flow();
    for (String name : fetches) {
      if (flow.var(name).isEmpty()) {
        List<String> declared = model.main().root().vars().stream().map(Var::name).toList();
        String nearest = Wording.suggestion(name, declared);
        List<String> own = predictions.get();
        throw new UsageException(
            own.isEmpty()
                ? UNKNOWN_FETCH.with(name, nearest)
                : NO_PREDICTION.with(name, nearest, String.join(", ", own)));
      }
    }
  }

  Dataflow flow() {
    return Dataflow.of(role.main());
  }

  QuickPrediction quickened(JobManifest job) {
    return new QuickPrediction(role.main(), names().prefix(), job::allows);
  }

  Names names() {
    return Names.avoiding(Stream.of(model.main(), model.startup()));
  }

  /** For each fetch, what a typed file of predictions needs to know. */
  List<Map<String, Object>> fetchTypes() {
    Dataflow flow = flow();
    return fetches.stream()
        .map(name -> flow.tensor(name).orElseThrow())
        .map(type -> Json.object("dtype", type.dataType().label(), "lod_level", type.lodLevel()))
        .toList();
  }

  /** All the data's slots, in order. */
  ImmutableList<String> feeds() {
    return model.feeds().stream().map(Feed::name).collect(toImmutableList());
  }

  /** The slots that the results depend on. */
  ImmutableList<String> usedFeeds() {
    Dataflow flow = flow();
    return feeds().stream()
        .filter(name -> fetches.contains(name) || !flow.readers(name).isEmpty())
        .collect(toImmutableList());
  }
}
