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
import scull.ir.op.RowStart;
import scull.plan.facts.Counting;
import scull.plan.facts.Deviation;
import scull.plan.facts.Holding;
import scull.plan.facts.RowFormat;
import scull.plan.model.Embedding;
import scull.plan.spec.Entry;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.TableSpec;
import scull.plan.spec.TableSpec.Accessor;
import scull.plan.spec.WorkerFit;

/** Chooses the row layout, the starting values and the pushes of a remote table. */
final class RemoteTablePlanner {
  /** Seeding a larger table takes minutes and all its memory at once, so it must be asked for. */
  private static final long SEEDED_BYTES = 2L << 30;

  /** A server gives each shard a task for every request, so Paddle's 1,000 only cost time. */
  private static final int SHARDS_PER_SERVER = 8;

  /** The checker computes with sample rows, so its memory grows with their width. */
  private static final int WIDEST_WITH_STATE = 8192;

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

  /** Whether it would be the servers that admit the table's keys by chance. */
  boolean needsServersChance() {
    return isTrained() && counting().chance() > 0 && ownOptimizer().isEmpty();
  }

  /** Empty if job.yaml or the model asks for what only the servers' rules do. */
  Optional<OwnOptimizer> ownOptimizer() {
    boolean needsRule =
        job.mode() == Mode.GEO
            || embedding.width() > WIDEST_WITH_STATE
            || WorkerFit.skipsOps(job)
            || spec.rule().isPresent()
            || spec.learningRate().isPresent()
            || spec.embedxThreshold().orElse(0) > 0;
    return needsRule || !(isTrained() || startsFromKeys())
        ? Optional.empty()
        : OwnOptimizer.of(uses, job);
  }

  private boolean isTrained() {
    return uses.stream().anyMatch(use -> use.optimizer().isPresent());
  }

  /**
   * Whether a frozen table has more to gain than a slower pull. A hashed one would read its starts
   * in training, but zeros when predicting, since no key ever gets a row.
   */
  private boolean startsFromKeys() {
    return bounded && start().isPresent() && counting().isPlain() && !spec.seed().orElse(isGiven());
  }

  Counting counting() {
    Entry admission = admission().orElse(null);
    return new Counting(
        accessor() == Accessor.CTR,
        admission instanceof Entry.CountFilter filter ? filter.count() : 0,
        admission instanceof Entry.Probability chance ? chance.probability() : 0);
  }

  TablePlanner.Placed plan(int id, Optional<OwnOptimizer> own, Names names) {
    List<TableUse> training = uses.stream().filter(use -> use.optimizer().isPresent()).toList();
    uses.stream()
        .filter(use -> spec.entry().isEmpty() && entries(use).size() > 1)
        .forEach(use -> findings.report(MIXED_ENTRIES.with(name).at(use.atLookup())));
    int threshold = spec.embedxThreshold().orElse(0);
    Optional<ServerRule> rule = Optional.empty();
    Optional<RowFormat> format = Optional.empty();
    ImmutableMap<Integer, Push> pushes;
    boolean seeded;
    if (own.isPresent()) {
      own.get().differences().forEach(difference -> findings.add(name, difference));
      pushes =
          own.get().updates().stream()
              .collect(
                  toImmutableMap(
                      update -> update.use().program(),
                      update ->
                          new Push(
                              update.training(),
                              counts(update.use(), update.training().merged()))));
      Optional<RowStart> start = start().filter(found -> !spec.seed().orElse(false));
      format =
          Optional.of(
              own.get()
                  .format(
                      start.orElse(RowStart.ZEROS),
                      initializer().map(fill -> fill.op().integer("seed", 0)).orElse(0L),
                      counting(),
                      name,
                      names));
      seeded =
          counting().admits()
              ? seeded(
                  true,
                  "a key reads as zeros until then"
                      + (start.isEmpty() ? "; its row then starts as zeros too" : ""))
              : start.isEmpty() && seeded(false, "its rows start as zeros");
    } else {
      ServerRules rules = new ServerRules(name, job, bounded, findings);
      ServerRule chosen =
          training.isEmpty() ? new ServerRule.Sgd(0) : rules.choose(training.get(0));
      rule = Optional.of(chosen);
      pushes =
          training.stream()
              .collect(
                  toImmutableMap(
                      TableUse::program,
                      use ->
                          rules.push(
                              use, chosen, counts(use, !use.gradient().processing().isEmpty()))));
      seeded =
          seeded(
              admission().isPresent() || threshold > 0,
              training.isEmpty()
                  ? "its rows read as zero unless they are loaded"
                  : "a row reads as zero until its first gradient, which reaches only column 0; the other columns then start at random");
    }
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
    judgeAccessor();
    return new TablePlanner.Placed(
        new SparseTable(
            id,
            name,
            embedding.rows(),
            embedding.width(),
            bounded,
            own.isPresent() ? Holding.ROW_STATE : Holding.SERVER_RULE,
            rule,
            format,
            accessor(),
            seeded,
            own.isPresent() ? 0 : initializer().map(Fill::uniformRange).orElse(0.0),
            spec.shards().orElse(SHARDS_PER_SERVER * job.servers()),
            threshold,
            spec.eviction(),
            admission()),
        pushes);
  }

  private Optional<Entry> admission() {
    return entry(uses.get(0)).filter(entry -> !(entry instanceof Entry.ShowClick));
  }

  private boolean feedsCvm() {
    return embedding.width() > Counting.COLUMNS
        && uses.stream().allMatch(use -> use.embedding().feedsCvm());
  }

  /**
   * Empty unless one op fills the table, and does so with a distribution that a key can draw from.
   */
  private Optional<RowStart> start() {
    return initializer()
        .filter(fill -> Dataflow.of(uses.get(0).model().startup()).writers(name).size() == 1)
        .flatMap(fill -> RowStart.of(fill.op()));
  }

  private Accessor accessor() {
    return spec.accessor().orElse(feedsCvm() && isTrained() ? Accessor.CTR : Accessor.SPARSE);
  }

  private void judgeAccessor() {
    Accessor accessor = accessor();
    if (accessor == Accessor.CTR && !feedsCvm()) {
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
  }

  /**
   * @param unseeded what happens to rows if the table is not filled
   */
  private boolean seeded(boolean filtersRows, String unseeded) {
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
    return uses.stream().anyMatch(use -> use.model().source().values().names().contains(name));
  }

  private Optional<Fill> initializer() {
    Dataflow startup = Dataflow.of(uses.get(0).model().startup());
    return startup.writers(name).stream().findFirst().map(startup::op).map(Fill::new);
  }

  private Optional<Entry> entry(TableUse use) {
    return spec.entry().or(() -> entries(use).stream().findFirst());
  }

  private static List<Entry> entries(TableUse use) {
    return use.lookups().flatMap(lookup -> Entries.of(lookup).stream()).distinct().toList();
  }

  private Optional<Entry.ShowClick> counts(TableUse use, boolean merged) {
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
        !merged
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
