package scull.job.serve;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.MultimapBuilder;
import com.google.common.collect.SetMultimap;
import com.google.common.collect.Sets;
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
import scull.job.manifest.ModelEntry;
import scull.job.manifest.SparseEntry;
import scull.job.manifest.StoredJob;
import scull.job.runtime.QuickPrediction;
import scull.passes.Role;
import scull.passes.serve.FeedLookups;
import scull.passes.serve.LocalizeLookups;
import scull.plan.model.Embedding;
import scull.plan.spec.CsvSpec;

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
          "if larger keys may come, serve with scull.Predictor, or export with --lookups feeds");
  static final DiagnosticType KEPT =
      DiagnosticType.notice(
          "local-table",
          "table \"%s\" stays in the model, because %s",
          "it is loaded with the dense parameters");

  static final DiagnosticType SPLIT =
      DiagnosticType.notice(
          "tables-beside",
          "table \"%s\" has hashed keys, so the tables are written beside the model",
          "scull.Predictor serves this form; stock Paddle must be fed the rows");

  static final DiagnosticType NO_DELTA =
      DiagnosticType.error(
          "no-delta",
          "checkpoint %s is no delta, so there is nothing for --changes-only to compare it with",
          "save with --save-mode delta, or export it whole; Predictor.update takes either");

  /** From this size up, a Predictor maps a table, and does not load it. */
  private static final long MAPPED_BYTES = 16 << 20;

  /** A hashed table is often declared with far more rows than it will ever have. */
  private static final long SPARSE_BYTES = 1 << 30;

  /** How the model gets its embeddings. */
  public enum Lookups {
    /** Local, unless a table has keys that no tensor can hold. */
    AUTO,
    /** It holds each table as a tensor. */
    LOCAL,
    /** Its caller looks them up, and feeds them. */
    FEEDS,
    /** As {@link #FEEDS}, with only the rows that differ from those of a delta's parent. */
    CHANGES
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
    SavedCheckpoint saved = SavedCheckpoint.read(request.checkpoint());
    if (request.lookups() == Lookups.CHANGES && saved.parent().isEmpty()) {
      throw new UsageException(NO_DELTA.with(request.checkpoint()));
    }
    saved.encoding().ifPresent(file -> EncodedFeeds.requireSame(file, input.entry().feeds()));
    Trained checkpoint = Trained.of(saved, job, input, prediction.model().embeddings().keySet());
    ImmutableSet<String> hashed = hashedTables(job);
    ImmutableSet<String> separable = separable(prediction, new Diagnostics());
    Function<String, Stored> table =
        name -> Stored.of(prediction.flow().var(name).orElseThrow(), checkpoint);
    Lookups lookups = request.lookups();
    if (lookups == Lookups.AUTO) {
      Optional<String> unfit =
          Sets.intersection(separable, hashed).stream()
              .filter(checkpoint::has)
              .filter(name -> !fitsTensor(table.apply(name)))
              .findFirst();
      unfit.ifPresent(name -> diagnostics.report(SPLIT.with(name)));
      lookups = unfit.isPresent() ? Lookups.FEEDS : Lookups.LOCAL;
    }
    boolean isLocal = lookups == Lookups.LOCAL;
    QuickPrediction quick = prediction.quickened(job.manifest());
    Form form =
        formOf(
            prediction,
            checkpoint,
            quick,
            isLocal ? ImmutableSet.of() : separable(prediction, diagnostics));
    List<Stored> held = form.model().stored();
    held.stream()
        .filter(each -> hashed.contains(each.name()))
        .forEach(each -> diagnostics.report(HASHED.with(each.name(), each.type().shape().get(0))));
    ImmutableSet<String> mapped =
        held.stream()
            .filter(each -> hashed.contains(each.name()) || each.bytes() >= MAPPED_BYTES)
            .map(Stored::name)
            .filter(separable::contains)
            .collect(toImmutableSet());
    Set<String> used = Set.copyOf(prediction.usedFeeds());
    return new Export(
        new Contents(
            lookups,
            form,
            mapped.isEmpty()
                ? Optional.empty()
                : Optional.of(formOf(prediction, checkpoint, quick, mapped)),
            held.stream()
                .filter(it -> separable.contains(it.name()) && !mapped.contains(it.name()))
                .toList(),
            hashed,
            input.entry().feeds().stream().filter(feed -> used.contains(feed.name())).toList(),
            input.entry().csv(),
            saved));
  }

  private static boolean fitsTensor(Stored table) {
    return table.bytes() > 0
        && table.bytes() <= Math.max(SPARSE_BYTES, table.value().size())
        && table.hasKeysWithinRows();
  }

  /** With these tables left out of the models. */
  private static Form formOf(
      Prediction prediction,
      Trained checkpoint,
      QuickPrediction quick,
      ImmutableSet<String> outside) {
    Role local = new LocalizeLookups().apply(prediction.role());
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
                prediction, local.withMain(dense.program()), feeds, fetches, checkpoint, quick);
    return new Form(
        modelOf.apply(prediction.fetches()),
        computedKeys(dense.feeds(), prediction.feeds()).stream()
            .map(modelOf)
            .collect(toImmutableList()),
        dense.feeds(),
        outside.stream()
            .map(name -> Stored.of(prediction.flow().var(name).orElseThrow(), checkpoint))
            .collect(toImmutableList()));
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

  private static ImmutableSet<String> hashedTables(StoredJob job) {
    return job.manifest() instanceof JobManifest.Tables tables
        ? tables.sparse().stream()
            .filter(table -> !table.bounded())
            .map(SparseEntry::name)
            .collect(toImmutableSet())
        : ImmutableSet.of();
  }

  /** The main model's program, with its feed and fetch ops. */
  public Program program() {
    return contents.form().model().program();
  }

  /** Replaces an earlier export only when the new one is whole and its checksums have held. */
  public Written write(Layout layout, Progress progress, Diagnostics diagnostics) {
    return new ExportWriter(contents, layout, progress, diagnostics).write();
  }

  /**
   * All that goes into the files.
   *
   * @param mapped the same model for a Predictor, which reads its tables in the parameter file of
   *     {@code form}
   * @param small the other tables in that file, to which a Predictor may later apply changes
   * @param slots the feeds that come from the data
   */
  record Contents(
      Lookups lookups,
      Form form,
      Optional<Form> mapped,
      List<Stored> small,
      ImmutableSet<String> hashed,
      List<ModelEntry.Feed> slots,
      Optional<CsvSpec> csv,
      SavedCheckpoint checkpoint) {
    /** The checkpoint since which only the changes are written. */
    Optional<SavedCheckpoint> since() {
      return checkpoint.parent().filter(unused -> lookups == Lookups.CHANGES);
    }
  }

  /**
   * One way to compute the fetches.
   *
   * @param keyModels compute, in this order, the keys that the data does not hold
   * @param tables those that are outside the models
   */
  record Form(
      InferenceModel model,
      ImmutableList<InferenceModel> keyModels,
      ImmutableList<FeedLookups.VectorFeed> vectors,
      ImmutableList<Stored> tables) {
    Stream<Stored> tensors() {
      return Stream.concat(Stream.of(model), keyModels.stream())
          .flatMap(each -> each.stored().stream());
    }
  }
}
