package scull.job.mend;

import com.google.common.collect.ImmutableMap;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.stream.Stream;
import scull.ir.analysis.Dataflow;
import scull.ir.op.RemoteOps;
import scull.job.manifest.JobManifest;
import scull.job.manifest.SparseEntry;
import scull.job.manifest.StoredJob;
import scull.job.manifest.VerdictEntry;
import scull.plan.facts.Deviation;
import scull.plan.model.Embedding;
import scull.plan.model.Source;
import scull.plan.spec.Entry;
import scull.plan.spec.TableSpec;
import scull.serialization.tables.DescribedScoring;
import scull.serialization.tables.ServerTable;

/** The settings that give each embedding table the home, rule and scoring that it has in a job. */
final class StoredTables {
  private static final String DESCRIPTION = "tables.pbtxt";

  private final StoredJob job;
  private final Map<String, VerdictEntry> verdicts = new HashMap<>();

  private StoredTables(StoredJob job) {
    this.job = job;
    job.manifest().common().verdicts().forEach(each -> verdicts.put(each.parameter(), each));
  }

  static Map<String, TableSpec> of(StoredJob job, List<Source> sources) {
    return new StoredTables(job).all(sources);
  }

  static ImmutableMap<Long, DescribedScoring> scorings(StoredJob job) {
    return job.manifest() instanceof JobManifest.Tables
        ? DescribedScoring.parse(job.text(DESCRIPTION), DESCRIPTION)
        : ImmutableMap.of();
  }

  private Map<String, TableSpec> all(List<Source> sources) {
    Map<String, TableSpec> tables = new LinkedHashMap<>();
    for (Source source : sources) {
      Embedding.findAll(Dataflow.of(source.main())).values().stream()
          .filter(Embedding::asksToBeRemote)
          .forEach(
              table -> tables.put(table.name(), placed(TableSpec.Placement.TRAINER, table.name())));
    }
    if (job.manifest() instanceof JobManifest.Classic classic) {
      classic
          .remoteTables()
          .forEach(name -> tables.put(name, placed(TableSpec.Placement.SERVER, name)));
      return tables;
    }
    JobManifest.Tables manifest = (JobManifest.Tables) job.manifest();
    Map<Long, DescribedScoring> scorings = scorings(job);
    Map<Integer, Entry> counted = showsAndClicks(manifest, sources);
    for (SparseEntry table : manifest.sparse()) {
      if (table.holding().serversApplyOptimizer()) {
        DescribedScoring scoring =
            Optional.ofNullable(scorings.get((long) table.id()))
                .orElseThrow(() -> job.damaged(DESCRIPTION + " lacks table " + table.id()));
        tables.put(
            table.name(),
            served(
                table, scoring, scorings.values(), Optional.ofNullable(counted.get(table.id()))));
      }
    }
    return tables;
  }

  private TableSpec placed(TableSpec.Placement placement, String name) {
    return new TableSpec(
        Optional.of(placement),
        Optional.of(!deviates(name, Deviation.Kind.FEWER_KEYS)),
        OptionalInt.empty(),
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        OptionalDouble.empty(),
        OptionalInt.empty(),
        OptionalInt.empty(),
        Optional.empty(),
        Optional.empty());
  }

  /** The inverse of what ServerTables writes. */
  private TableSpec served(
      SparseEntry table,
      DescribedScoring described,
      Collection<DescribedScoring> all,
      Optional<Entry> counted) {
    ServerTable.Scoring scoring = described.scoring();
    double unit = scoring.clicked();
    int threshold = (int) Math.round(described.embedxThreshold() / unit);
    Optional<Entry> admission = Optional.empty();
    if (scoring.unclicked() == unit) {
      // A count filter and a probability of 1 score alike, but only the second scales the other
      // tables.
      boolean isChance =
          unit < 1
              || (threshold == 0 && all.stream().anyMatch(other -> other.scoring().clicked() > 1));
      admission =
          Optional.of(isChance ? new Entry.Probability(unit) : new Entry.CountFilter(threshold));
    }
    int unseen = (int) scoring.dropAfterUnseen();
    TableSpec.Eviction eviction =
        new TableSpec.Eviction(
            unseen == Integer.MAX_VALUE ? OptionalInt.empty() : OptionalInt.of(unseen),
            scoring.dropBelow() / unit,
            scoring.decay());
    return new TableSpec(
        Optional.of(TableSpec.Placement.SERVER),
        Optional.of(table.bounded()),
        OptionalInt.empty(),
        Optional.of(table.seed().isPresent()),
        Optional.of(table.accessor()),
        table.ruleKind(),
        deviates(table.name(), Deviation.Kind.FIXED_RATE)
            ? OptionalDouble.of(table.rule().orElseThrow().rate())
            : OptionalDouble.empty(),
        OptionalInt.of(table.shards()),
        OptionalInt.of(threshold),
        Optional.of(eviction).filter(unused -> table.evicts()),
        admission.or(() -> counted));
  }

  /** By table id, the variables of the input that its pushes count. */
  private Map<Integer, Entry> showsAndClicks(JobManifest.Tables manifest, List<Source> sources) {
    Map<Integer, Entry> entries = new HashMap<>();
    for (int program = 0; program < sources.size(); program++) {
      Dataflow input = Dataflow.of(sources.get(program).main());
      Dataflow trainer = Dataflow.of(job.main(manifest.roles().get(program).folder()));
      trainer
          .program()
          .allOps()
          .filter(op -> op.type().equals(RemoteOps.PUSH))
          .forEach(
              push -> {
                Optional<String> shows =
                    push.firstInput("Shows").flatMap(name -> origin(name, trainer, input));
                Optional<String> clicks =
                    push.firstInput("Clicks").flatMap(name -> origin(name, trainer, input));
                if (shows.isPresent() && clicks.isPresent()) {
                  entries.put(
                      RemoteOps.tableId(push), new Entry.ShowClick(shows.get(), clicks.get()));
                }
              });
    }
    return entries;
  }

  /** The input's variable that this one is, or is a cast of. */
  private static Optional<String> origin(String name, Dataflow trainer, Dataflow input) {
    return Stream.concat(
            Stream.of(name),
            trainer.writers(name).stream().flatMap(op -> trainer.op(op).inputNames().stream()))
        .filter(each -> input.var(each).isPresent())
        .findFirst();
  }

  private boolean deviates(String parameter, Deviation.Kind kind) {
    VerdictEntry verdict = verdicts.get(parameter);
    return verdict != null && verdict.deviations().stream().anyMatch(each -> each.kind() == kind);
  }
}
