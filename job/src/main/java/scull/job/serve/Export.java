package scull.job.serve;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.MultimapBuilder;
import com.google.common.collect.SetMultimap;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import scull.ir.Api;
import scull.ir.DataType;
import scull.ir.Program;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;
import scull.job.manifest.JobManifest;
import scull.job.manifest.StoredJob;
import scull.passes.Role;
import scull.passes.serve.FeedLookups;
import scull.passes.serve.LocalizeLookups;
import scull.plan.model.Embedding;

/**
 * A trained job as a model that stock Paddle loads and runs, with no servers. Planning reads only
 * manifests and headers; {@link #write} streams the values.
 */
@Api
public final class Export {
  static final DiagnosticType HASHED =
      DiagnosticType.warning(
          "hashed-keys",
          "table \"%s\" took any 64-bit key on the servers, but the model takes only keys below %,d",
          "if larger keys may come, export with --lookups feeds");
  static final DiagnosticType KEPT =
      DiagnosticType.notice(
          "local-table",
          "table \"%s\" stays in the model, because %s",
          "it is loaded with the dense parameters");

  /** How the model gets its embeddings. */
  public enum Lookups {
    /** It holds each table as a tensor. */
    LOCAL,
    /** Its caller looks them up, and feeds them. */
    FEEDS
  }

  /**
   * What to export.
   *
   * @param program the name of one of the job's programs; by default, the first that has the
   *     fetches
   */
  public record Request(
      Path job, Path checkpoint, List<String> fetches, Lookups lookups, Optional<String> program) {}

  /** Hears how far the reading of the checkpoint has come, in bytes. */
  public interface Progress {
    Progress NONE = (variable, done, total) -> {};

    void at(String variable, long done, long total);
  }

  /**
   * What was written.
   *
   * @param manifest the content of export.json
   */
  public record Written(
      ImmutableList<Path> files,
      ImmutableList<String> feeds,
      ImmutableList<String> fetches,
      Map<String, Object> manifest) {}

  private final Contents contents;

  private Export(Contents contents) {
    this.contents = contents;
  }

  public static Export plan(Request request, Diagnostics diagnostics) {
    StoredJob job = StoredJob.read(request.job());
    JobInput input = JobInput.choose(job, request.program(), request.fetches(), diagnostics);
    Prediction prediction = Prediction.of(input.source(), request.fetches());
    SavedCheckpoint checkpoint =
        SavedCheckpoint.read(request.checkpoint(), job.manifest(), input.index());
    Role local = new LocalizeLookups().apply(prediction.role());

    ImmutableSet<String> outside =
        request.lookups() == Lookups.FEEDS ? separable(prediction, diagnostics) : ImmutableSet.of();
    List<String> missing = outside.stream().filter(name -> !checkpoint.has(name)).toList();
    if (!missing.isEmpty()) {
      throw new UsageException(
          InferenceModel.NO_VALUE.with(checkpoint.folder(), Wording.list(missing)));
    }
    FeedLookups.Result dense =
        new FeedLookups(outside, prediction.names().prefix()).apply(local.main());
    List<String> feeds =
        Stream.concat(
                prediction.feeds().stream(),
                dense.feeds().stream().map(FeedLookups.VectorFeed::name))
            .toList();
    Function<ImmutableList<String>, InferenceModel> modelOf =
        fetches ->
            InferenceModel.of(
                prediction, local.withMain(dense.program()), feeds, fetches, checkpoint);
    InferenceModel model = modelOf.apply(prediction.fetches());
    warnOfHashedKeys(job, model, diagnostics);
    return new Export(
        new Contents(
            request.lookups(),
            model,
            computedKeys(dense.feeds(), prediction.feeds()).stream()
                .map(modelOf)
                .collect(toImmutableList()),
            dense.feeds(),
            outside.stream()
                .map(name -> Stored.of(prediction.flow().var(name).orElseThrow(), checkpoint))
                .collect(toImmutableList())));
  }

  /** The tables that the program reads only a row at a time. */
  private static ImmutableSet<String> separable(Prediction prediction, Diagnostics diagnostics) {
    ImmutableSet.Builder<String> tables = ImmutableSet.builder();
    Dataflow flow = prediction.flow();
    for (Embedding table : Embedding.findAll(flow).values()) {
      if (table.otherUse().isPresent()) {
        int op = table.otherUse().getAsInt();
        diagnostics.report(
            KEPT.with(table.name(), Inference.useBy(flow.op(op))).at(op, flow.op(op)));
      } else if (prediction.fetches().contains(table.name())) {
        diagnostics.report(KEPT.with(table.name(), "it is fetched"));
      } else if (table.type().dataType() != DataType.FLOAT32) {
        diagnostics.report(KEPT.with(table.name(), "it holds " + table.type().dataType().label()));
      } else {
        tables.add(table.name());
      }
    }
    return tables.build();
  }

  /** The keys that are not simply slots of the data, round by round. */
  private static List<ImmutableList<String>> computedKeys(
      List<FeedLookups.VectorFeed> vectors, List<String> slots) {
    Set<String> known = new HashSet<>(slots);
    SetMultimap<Integer, String> byRound = MultimapBuilder.treeKeys().linkedHashSetValues().build();
    for (FeedLookups.VectorFeed feed : vectors) {
      if (known.add(feed.keys())) {
        byRound.put(feed.round(), feed.keys());
      }
    }
    return byRound.asMap().values().stream().map(ImmutableList::copyOf).toList();
  }

  private static void warnOfHashedKeys(
      StoredJob job, InferenceModel model, Diagnostics diagnostics) {
    Set<String> held = model.stored().stream().map(Stored::name).collect(toImmutableSet());
    if (job.manifest() instanceof JobManifest.Tables tables) {
      tables.sparse().stream()
          .filter(table -> !table.bounded() && held.contains(table.name()))
          .forEach(table -> diagnostics.report(HASHED.with(table.name(), table.rows())));
    }
  }

  /** The main model's program, with its feed and fetch ops. */
  public Program program() {
    return contents.model().program();
  }

  /** Replaces an earlier export only when the new one is whole and its checksums have held. */
  public Written write(Layout layout, Progress progress, Diagnostics diagnostics) {
    return new ExportWriter(contents, layout, progress, diagnostics).write();
  }

  /**
   * All that goes into the files.
   *
   * @param keyModels compute, in this order, the keys that the data does not hold
   * @param tables those that are outside the models
   */
  record Contents(
      Lookups lookups,
      InferenceModel model,
      ImmutableList<InferenceModel> keyModels,
      ImmutableList<FeedLookups.VectorFeed> vectors,
      ImmutableList<Stored> tables) {}
}
