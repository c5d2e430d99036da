package scull.job;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Admission;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;
import scull.ir.op.DataOps;
import scull.ir.op.Lookup;
import scull.job.input.UserProgram;
import scull.plan.model.Source;
import scull.plan.model.StartingTensors;
import scull.serialization.tensor.CombinedWeights;
import scull.serialization.tensor.WeightNotes;

/**
 * What {@code paddle.jit.save} or {@code save_inference_model} wrote: a forward program, and its
 * weights in a file with the same prefix.
 */
record SavedForward(String prefix, Path program) {
  static final DiagnosticType SPARSE_ASSUMED =
      DiagnosticType.notice(
          "sparse-assumed",
          "%s does not say which embeddings are sparse, so these train as with sparse=True: %s",
          "if one is not, pass the layer to scull.from_layer, or save it as PIR");
  static final DiagnosticType ALL_TRAINED =
      DiagnosticType.notice(
          "trainable-assumed",
          "there is no %s to say which weights are frozen, so all of them are trained",
          "copy that file too, or list those to train under \"parameters\" of the optimizer");
  static final DiagnosticType TWO_PROGRAMS =
      DiagnosticType.error(
          "two-programs",
          "both %s and %s exist, and the weights belong only to the one that was saved last",
          "give that file's name in place of the prefix, or remove the other");

  private static final ImmutableList<String> PROGRAM_SUFFIXES =
      ImmutableList.of(".pdmodel", UserProgram.PIR_SUFFIX);
  private static final String WEIGHTS = ".pdiparams";
  private static final String NOTES = WEIGHTS + ".info";

  /** By its prefix, or by the path of its program. A folder with a model in it comes first. */
  static Optional<SavedForward> find(Path model) {
    if (Files.isDirectory(model) && UserProgram.find(model, "main").isPresent()) {
      return Optional.empty();
    }
    String path = model.toString();
    List<SavedForward> found =
        PROGRAM_SUFFIXES.stream()
            .flatMap(
                suffix ->
                    Stream.of(
                            path,
                            path.substring(
                                0, path.length() - (path.endsWith(suffix) ? suffix.length() : 0)))
                        .map(prefix -> new SavedForward(prefix, Path.of(prefix + suffix))))
            .filter(saved -> Files.isRegularFile(saved.program()))
            .distinct()
            .toList();
    if (found.size() > 1 && found.get(0).prefix().equals(found.get(1).prefix())) {
      throw new UsageException(TWO_PROGRAMS.with(found.get(0).program(), found.get(1).program()));
    }
    return found.stream().findFirst();
  }

  Source read(Diagnostics notes) {
    UserProgram given = UserProgram.read(program, notes);
    if (given.pir().isPresent() && given.results().isEmpty()) {
      throw new UsageException(
          Sources.NO_MODEL.with(program, "is one program, and a model is two"));
    }
    Program saved = given.program();
    Diagnostics faults = new Diagnostics();
    Admission.damage(saved, program.toString()).forEach(faults::report);
    faults.throwIfErrors();
    ImmutableList<String> results = columns(saved, DataOps.FETCH, Op::inputNames);
    Program bare = DataOps.remove(saved);
    bare =
        bare.withRootVars(
            bare.root().vars().stream().filter(var -> !DataOps.isHolder(var)).toList());
    return new Source(
        Path.of(prefix + "_").getFileName().toString().replaceFirst("_$", ""),
        withSparseLookups(withParameters(bare, notes), notes),
        Program.empty(),
        results.size() == 1 ? Optional.of(results.get(0)) : Optional.empty(),
        columns(saved, DataOps.FEED, Op::outputNames),
        results,
        Optional.empty(),
        StartingTensors.of(CombinedWeights.read(Path.of(prefix + WEIGHTS), weights(bare))));
  }

  private static ImmutableList<String> columns(
      Program saved, String type, Function<Op, List<String>> names) {
    return saved.root().ops().stream()
        .filter(op -> op.type().equals(type))
        .sorted(Comparator.comparingLong(op -> op.integer("col", 0)))
        .flatMap(op -> names.apply(op).stream())
        .distinct()
        .collect(toImmutableList());
  }

  private static List<Var> weights(Program program) {
    return program.root().vars().stream()
        .filter(var -> var.persistable() && var.tensor().isPresent())
        .toList();
  }

  /** Saving clears the marks of an old-style program's parameters. */
  private Program withParameters(Program program, Diagnostics notes) {
    if (program.root().vars().stream().anyMatch(var -> var.is(Var.Flag.PARAMETER))) {
      return program;
    }
    Path file = Path.of(prefix + NOTES);
    Set<String> frozen = Files.exists(file) ? WeightNotes.frozen(file) : ImmutableSet.of();
    if (!Files.exists(file)) {
      notes.report(ALL_TRAINED.with(file));
    }
    // Such as batch_norm's statistics.
    Set<String> written =
        program.allOps().flatMap(op -> op.distinctOutputs().stream()).collect(toImmutableSet());
    return program.withRootVars(
        program.root().vars().stream()
            .map(
                var ->
                    var.persistable() && var.tensor().isPresent()
                        ? var.with(Var.Flag.PARAMETER, true)
                            .with(
                                Var.Flag.STOP_GRADIENT,
                                frozen.contains(var.name()) || written.contains(var.name()))
                        : var)
            .toList());
  }

  private Program withSparseLookups(Program saved, Diagnostics notes) {
    Set<String> unstated =
        saved
            .allOps()
            .flatMap(op -> Lookup.forward(op).stream())
            .filter(lookup -> !lookup.sparseUnlessStated().equals(lookup.op()))
            .map(Lookup::table)
            .collect(toImmutableSet());
    if (unstated.isEmpty()) {
      return saved;
    }
    notes.report(SPARSE_ASSUMED.with(program, Wording.list(unstated)));
    return saved.mapOps(
        op -> List.of(Lookup.forward(op).map(Lookup::sparseUnlessStated).orElse(op)));
  }
}
