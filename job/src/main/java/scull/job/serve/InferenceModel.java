package scull.job.serve;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Maps;
import com.google.common.primitives.UnsignedBytes;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;
import scull.job.runtime.QuickPrediction;
import scull.passes.Role;
import scull.passes.serve.InlineConstants;
import scull.passes.serve.Signature;
import scull.plan.model.Model;

/**
 * A program as Paddle's loaders take it, and the values that they load with it.
 *
 * @param stored every persistable variable, in the order of the parameter file
 */
record InferenceModel(Program program, Signature signature, ImmutableList<Stored> stored) {
  static final DiagnosticType NO_VALUE =
      DiagnosticType.error(
          "checkpoint-mismatch",
          "checkpoint %s has no value for %s",
          "export a checkpoint of this model");

  /** Paddle's Python and its C++ predictor both sort the names so. */
  private static final Comparator<Var> FILE_ORDER =
      Comparator.comparing(
          var -> var.name().getBytes(UTF_8), UnsignedBytes.lexicographicalComparator());

  /**
   * @param role a test program of the prediction's model
   * @param feeds in order; those that the fetches do not need are left out
   */
  static InferenceModel of(
      Prediction prediction,
      Role role,
      List<String> feeds,
      ImmutableList<String> fetches,
      Trained checkpoint,
      QuickPrediction quick) {
    Role cut = Prediction.cut(role, fetches);
    ImmutableSet<String> unsaved =
        persistables(cut.main()).stream()
            .map(Var::name)
            .filter(name -> !checkpoint.has(name))
            .collect(toImmutableSet());
    requireComputable(unsaved, prediction.model(), cut, checkpoint);
    Program main = new InlineConstants(unsaved, prediction.names().prefix()).apply(cut).main();

    Dataflow flow = Dataflow.of(main);
    ImmutableList<String> used =
        feeds.stream()
            .filter(name -> fetches.contains(name) || !flow.readers(name).isEmpty())
            .collect(toImmutableList());
    Set<String> fed = Set.copyOf(used);
    Set<String> idle =
        main.root().vars().stream()
            .filter(
                var ->
                    var.is(Var.Flag.FEED)
                        && !fed.contains(var.name())
                        && flow.writers(var.name()).isEmpty()
                        && flow.readers(var.name()).isEmpty())
            .map(Var::name)
            .collect(toImmutableSet());
    ImmutableList<Stored> stored =
        persistables(main).stream()
            .sorted(FILE_ORDER)
            .map(var -> Stored.of(var, checkpoint))
            .map(each -> each.from(originOf(each.name(), prediction.model())))
            .collect(toImmutableList());
    Signature signature = new Signature(used, fetches);
    return new InferenceModel(
        signature.addTo(redeclared(quick.of(main, ImmutableSet.copyOf(fetches)), idle, stored)),
        signature,
        stored);
  }

  private static Stored.Origin originOf(String name, Model model) {
    if (!isLearnt(name, model)) {
      return Stored.Origin.CONSTANT;
    }
    boolean isFrozen =
        model.flow().writers(name).isEmpty() && !model.embeddings().containsKey(name);
    return isFrozen ? Stored.Origin.FROZEN : Stored.Origin.LEARNT;
  }

  private static boolean isLearnt(String name, Model model) {
    return model.parameters().containsKey(name) || !model.flow().writers(name).isEmpty();
  }

  private static Collection<Var> persistables(Program program) {
    Map<String, Var> byName = new LinkedHashMap<>();
    program.blocks().stream()
        .flatMap(block -> block.vars().stream())
        .filter(Var::persistable)
        .forEach(var -> byName.putIfAbsent(var.name(), var));
    return byName.values();
  }

  /**
   * What the checkpoint lacks must be a constant of the startup program, or be written before use.
   */
  private static void requireComputable(
      Set<String> unsaved, Model model, Role role, Trained checkpoint) {
    Dataflow flow = Dataflow.of(role.main());
    Set<String> constants = InlineConstants.repeatable(role.startup());
    List<String> needed =
        unsaved.stream()
            .filter(
                name ->
                    flow.writers(name).isEmpty()
                        ? flow.var(name).isPresent()
                        : !flow.readers(new Dataflow.Definition(name, Dataflow.ENTRY)).isEmpty())
            .toList();
    List<String> missing =
        needed.stream().filter(name -> isLearnt(name, model) || !constants.contains(name)).toList();
    if (!missing.isEmpty()) {
      throw new UsageException(NO_VALUE.with(checkpoint.folder(), Wording.list(missing)));
    }
  }

  /** Paddle refuses a parameter whose declared shape is not the saved one. */
  private static Program redeclared(Program program, Set<String> dropped, List<Stored> stored) {
    Map<String, Stored> byName = Maps.uniqueIndex(stored, Stored::name);
    UnaryOperator<Var> asSaved =
        var ->
            Optional.ofNullable(byName.get(var.name()))
                .map(saved -> var.withType(VarType.dense(saved.type())))
                .orElse(var);
    return program.withRoot(
        program
            .root()
            .withVars(
                program.root().vars().stream()
                    .filter(var -> !dropped.contains(var.name()))
                    .map(asSaved)
                    .toList()));
  }
}
