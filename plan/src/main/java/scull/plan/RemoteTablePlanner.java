package scull.plan;

import static com.google.common.collect.ImmutableMap.toImmutableMap;
import static scull.plan.Verdict.Difference.approximate;
import static scull.plan.Verdict.Difference.unsupported;

import com.google.common.collect.ImmutableMap;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Fill;
import scull.plan.facts.Deviation;
import scull.plan.facts.Holding;
import scull.plan.model.Embedding;
import scull.plan.spec.Entry;
import scull.plan.spec.JobSpec;
import scull.plan.spec.TableSpec;
import scull.plan.spec.TableSpec.Accessor;

/** Chooses the row layout, the starting values and the pushes of a table that servers train. */
final class RemoteTablePlanner {
  /** Seeding a larger table takes minutes and all its memory at once, so it must be asked for. */
  private static final long SEEDED_BYTES = 2L << 30;

  /** A server gives each shard a task for every request, so Paddle's 1,000 only cost time. */
  private static final int SHARDS_PER_SERVER = 8;

  private static final int COUNT_COLUMNS = 2;

  static final DiagnosticType MIXED_ENTRIES =
      DiagnosticType.warning(
          "entry-conflict",
          "the lookups of table \"%s\" name different entries, and only the first is used",
          "give all of them the same entry, or state one in job.yaml");

  private final String name;
  private final List<TableUse> uses;
  private final JobSpec job;
  private final TableSpec spec;
  private final boolean bounded;
  private final Findings findings;
  private final Embedding embedding;

  RemoteTablePlanner(
      String name, List<TableUse> uses, JobSpec job, boolean bounded, Findings findings) {
    this.name = name;
    this.uses = uses;
    this.job = job;
    this.spec = job.table(name);
    this.bounded = bounded;
    this.findings = findings;
    this.embedding = uses.get(0).embedding();
  }

  static String markBounded(Embedding embedding) {
    return "if every key is below "
        + embedding.rows()
        + ", set \"bounded: true\" for the table in job.yaml";
  }

  TablePlanner.Placed plan(int id) {
    List<TableUse> training = uses.stream().filter(use -> use.optimizer().isPresent()).toList();
    ServerRules rules = new ServerRules(name, job, bounded, findings);
    ServerRule rule = training.isEmpty() ? new ServerRule.Sgd(0) : rules.choose(training.get(0));
    ImmutableMap<Integer, Push> pushes =
        training.stream()
            .collect(toImmutableMap(TableUse::program, use -> rules.push(use, rule, counts(use))));
    Optional<Entry> admission =
        entry(uses.get(0)).filter(entry -> !(entry instanceof Entry.ShowClick));
    int threshold = spec.embedxThreshold().orElse(0);
    boolean seeded = seeded(admission.isPresent() || threshold > 0, !training.isEmpty());
    spec.eviction()
        .ifPresent(
            eviction ->
                findings.add(
                    name,
                    approximate(
                        Deviation.of(Deviation.Kind.EVICTION),
                        "rows that are evicted start afresh",
                        job.location("tables", name, "eviction"),
                        "remove \"eviction\"")));
    return new TablePlanner.Placed(
        new SparseTable(
            id,
            name,
            embedding.rows(),
            embedding.width(),
            bounded,
            Holding.SERVER_RULE,
            Optional.of(rule),
            accessor(!training.isEmpty()),
            seeded,
            initializer().map(Fill::uniformRange).orElse(0.0),
            spec.shards().orElse(SHARDS_PER_SERVER * job.servers()),
            threshold,
            spec.eviction(),
            admission),
        pushes);
  }

  private Accessor accessor(boolean trained) {
    boolean feedsCvm =
        embedding.width() > COUNT_COLUMNS
            && uses.stream().allMatch(use -> use.embedding().feedsCvm());
    Accessor accessor =
        spec.accessor().orElse(feedsCvm && trained ? Accessor.CTR : Accessor.SPARSE);
    if (accessor == Accessor.CTR && !feedsCvm) {
      findings.add(
          name,
          unsupported(
              "the ctr accessor takes columns 0 and 1 for show and click counts, but the rows do not all go to a cvm op",
              job.location("tables", name, "accessor"),
              "remove \"accessor\""));
    } else if (accessor == Accessor.CTR) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.COUNT_COLUMNS),
              "columns 0 and 1 count shows and clicks from zero, as cvm expects; on one machine the optimizer treats them as weights",
              uses.get(0).atLookup(),
              "set \"accessor: sparse\" to train them as weights"));
    }
    return accessor;
  }

  private boolean seeded(boolean filtersRows, boolean trained) {
    String unseeded =
        trained
            ? "a row reads as zero until its first gradient, which reaches only column 0; the other columns then start at random"
            : "its rows read as zero unless they are loaded";
    String at = uses.get(0).atLookup();
    if (filtersRows) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.ADMISSION),
              "keys are admitted by an entry or a threshold, and " + unseeded,
              at,
              "remove the entry and \"embedx_threshold\""));
    } else if (!bounded) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.UNSEEDED),
              "its keys are hashed, so it cannot be filled from its initializer: " + unseeded,
              at,
              markBounded(embedding)));
    } else if (initializer().isEmpty()) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.UNSEEDED),
              "the startup program does not fill it, so " + unseeded,
              at,
              "supply its rows with run --load"));
    } else if (!spec.seed().orElse(isGiven() || embedding.bytes() <= SEEDED_BYTES)) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.UNSEEDED),
              "its "
                  + Wording.bytes(embedding.bytes())
                  + " are not filled from its initializer at launch: "
                  + unseeded,
              at,
              "set \"seed: true\" for the table in job.yaml"));
    } else {
      return true;
    }
    if (spec.seed().orElse(false)) {
      findings.add(
          name,
          unsupported(
              "\"seed: true\" needs a bounded table with an initializer, and with no entry or threshold",
              job.location("tables", name, "seed"),
              "remove \"seed\""));
    }
    return false;
  }

  private boolean isGiven() {
    return uses.stream().anyMatch(use -> use.model().source().values().containsKey(name));
  }

  private Optional<Fill> initializer() {
    Dataflow startup = Dataflow.of(uses.get(0).model().startup());
    return startup.writers(name).stream().findFirst().map(startup::op).map(Fill::new);
  }

  private Optional<Entry> entry(TableUse use) {
    List<Entry> stated =
        use.lookups().flatMap(lookup -> Entries.of(lookup).stream()).distinct().toList();
    if (spec.entry().isEmpty() && stated.size() > 1) {
      findings.report(MIXED_ENTRIES.with(name).at(use.atLookup()));
    }
    return spec.entry().or(() -> stated.stream().findFirst());
  }

  private Optional<Entry.ShowClick> counts(TableUse use) {
    Optional<Entry.ShowClick> counts =
        Stream.concat(
                entry(use).stream(), use.lookups().flatMap(lookup -> Entries.of(lookup).stream()))
            .filter(Entry.ShowClick.class::isInstance)
            .map(Entry.ShowClick.class::cast)
            .findFirst();
    if (counts.isEmpty()) {
      return counts;
    }
    Dataflow flow = use.model().flow();
    for (String variable : List.of(counts.get().show(), counts.get().click())) {
      if (flow.tensor(variable).isEmpty()
          || (flow.writers(variable).isEmpty()
              && use.model().feeds().stream().noneMatch(feed -> feed.name().equals(variable)))) {
        findings.add(
            name,
            unsupported(
                "its show and click entry names \""
                    + variable
                    + "\", which is neither a listed feed nor computed",
                use.atLookup(),
                "correct the entry, or add the variable to the feeds"));
        return Optional.empty();
      }
    }
    boolean perSample =
        use.gradient().processing().isEmpty()
            && use.lookups()
                .allMatch(
                    lookup ->
                        flow.tensor(lookup.ids()).filter(IdLayout::tellsSamplesApart).isPresent());
    if (!perSample) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.UNCOUNTED_SHOWS),
              "its show and click entry is not applied, since its pushes cannot tell samples apart; each id counts as one show",
              use.atLookup(),
              "give each sample a fixed number of ids or one sequence of them, and do not clip the table's gradient"));
      return Optional.empty();
    }
    return counts;
  }
}
