package scull.plan;

import static scull.plan.Verdict.Difference.approximate;
import static scull.plan.Verdict.Difference.unsupported;

import com.google.common.collect.ImmutableMap;
import java.util.List;
import java.util.Optional;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Lookup;
import scull.ir.op.Slots;
import scull.plan.facts.Deviation;
import scull.plan.facts.Holding;
import scull.plan.model.Embedding;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.TableSpec;
import scull.plan.spec.TableSpec.Placement;

/**
 * Decides where one embedding table lives: on the servers, in geo copies, or among dense weights.
 */
final class TablePlanner {
  /** A table up to this size may move to the trainers unasked, when only that trains it exactly. */
  static final long ORDINARY_BYTES = 512L << 20;

  static final long LARGE_BYTES = 4L << 20;

  static final DiagnosticType KEPT_DENSE =
      DiagnosticType.notice(
          "dense-embedding",
          "table \"%s\" is a dense parameter, because %s. Every trainer holds its %s%s",
          "%5$s");
  static final DiagnosticType GEO_COPY =
      DiagnosticType.notice(
          "geo-memory",
          "in geo mode every trainer holds all of table \"%s\": %s, twice over, plus its optimizer's state",
          "set \"placement: server\" for the table to keep it on the servers alone");
  static final DiagnosticType IDLE_SETTING =
      DiagnosticType.warning(
          "setting-ignored",
          "\"%s\" has no effect on table \"%s\", which the trainers update",
          "remove it, or set \"placement: server\"");

  /** A table on the servers, and how each program, by position, pushes to it. */
  record Placed(SparseTable table, ImmutableMap<Integer, Push> pushes) {}

  private final String name;
  private final List<TableUse> uses;
  private final boolean usedOtherwise;
  private final JobSpec job;
  private final TableSpec spec;
  private final Findings findings;
  private final Embedding embedding;
  private final boolean bounded;

  /**
   * @param usedOtherwise whether some program has the parameter but never looks it up
   */
  TablePlanner(
      String name, List<TableUse> uses, boolean usedOtherwise, JobSpec job, Findings findings) {
    this.name = name;
    this.uses = uses;
    this.usedOtherwise = usedOtherwise;
    this.job = job;
    this.spec = job.table(name);
    this.findings = findings;
    this.embedding = uses.get(0).embedding();
    this.bounded = uses.stream().allMatch(use -> use.embedding().isBounded(job));
  }

  static boolean needsServersChance(
      String name, List<TableUse> uses, JobSpec job, Findings findings) {
    return new RemoteTablePlanner(name, uses, job, false, findings).needsServersChance();
  }

  /**
   * Empty if the table is a dense parameter.
   *
   * @param chanceAdmits whether the servers admit any table's keys by chance. They then make no
   *     row, in any table, for a push that is no show, so trainers could not make theirs.
   */
  Optional<Placed> place(int id, Names names, boolean chanceAdmits) {
    boolean pinnedToServers = spec.placement().equals(Optional.of(Placement.SERVER));
    if (!pinnedToServers && uses.stream().noneMatch(use -> use.embedding().asksToBeRemote())) {
      return dense(
          new Hindrance("none of its lookups is marked is_sparse", uses.get(0).atLookup()),
          embedding.bytes() >= LARGE_BYTES,
          "build it with sparse=True, or set \"placement: server\", so that only the batch's rows travel");
    }
    Optional<Hindrance> obstacle = Hindrance.toRemote(uses, usedOtherwise);
    if (obstacle.isPresent()) {
      return besideObstacle(obstacle.get(), pinnedToServers);
    }
    if (!pinnedToServers && (job.mode() == Mode.GEO || spec.placement().isPresent())) {
      return onTrainers(id);
    }
    RemoteTablePlanner remote = new RemoteTablePlanner(name, uses, job, bounded, findings);
    Optional<OwnOptimizer> own = chanceAdmits ? Optional.empty() : remote.ownOptimizer();
    // A trainer's copy would count no shows, and admit every key.
    boolean needsCounts = own.isPresent() && !remote.counting().isPlain();
    Optional<Hindrance> inexact =
        pinnedToServers || needsCounts || spec.rule().isPresent() || spec.learningRate().isPresent()
            ? Optional.empty()
            : Hindrance.toExactness(uses, own);
    if (inexact.isPresent() && bounded && embedding.bytes() <= ORDINARY_BYTES) {
      return dense(
          inexact.get(),
          true,
          own.isPresent()
              ? "this is exact; \"placement: server\" costs less traffic, but is approximate"
              : "this is exact; \"placement: server\" with a \"rule\" costs less traffic, but is approximate");
    }
    findings.because(
        name,
        pinnedToServers
            ? "job.yaml places it on the servers"
            : inexact
                .map(
                    hindrance ->
                        (bounded ? "it is too large for every trainer" : "it takes any key")
                            + ", so it stays on the servers although "
                            + hindrance.why())
                .orElse("only sparse lookups read it, so only the rows of each batch travel"));
    return Optional.of(remote.plan(id, own, names));
  }

  private Optional<Placed> besideObstacle(Hindrance obstacle, boolean pinnedToServers) {
    if (pinnedToServers) {
      findings.add(
          name,
          unsupported(
              "job.yaml places it on the servers, but " + obstacle.why(),
              obstacle.location(),
              "remove \"placement\", and it trains as a dense parameter"));
    } else if (!bounded) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.FEWER_KEYS),
              "as a dense parameter it takes only keys below " + embedding.rows(),
              obstacle.location(),
              RemoteTablePlanner.markBounded(embedding)));
    }
    return dense(
        obstacle, true, "give that op a parameter of its own, and the table can go remote");
  }

  private Optional<Placed> onTrainers(int id) {
    if (!bounded) {
      findings.add(
          name,
          unsupported(
              "its keys are 64-bit hashes, but "
                  + (job.mode() == Mode.GEO ? "in geo mode" : "with \"placement: trainer\"")
                  + " every trainer holds a table of fixed size",
              uses.get(0).atLookup(),
              RemoteTablePlanner.markBounded(embedding) + "; otherwise set \"placement: server\""));
    }
    TableUse use = uses.get(0);
    if (job.mode() != Mode.GEO) {
      return dense(
          new Hindrance("job.yaml places it on the trainers", job.location("tables", name)),
          true,
          "");
    }
    boolean namesChangedRows =
        use.lookups().allMatch(Lookup::hasSparseGradient)
            && use.gradient().decay().isEmpty()
            && use.gradient()
                .total()
                .filter(total -> total.name().equals(Slots.gradientOf(name)))
                .isPresent();
    if (use.optimizer().isEmpty() || !namesChangedRows) {
      return dense(
          new Hindrance(
              use.optimizer().isEmpty() ? "it is frozen" : "each step changes all its rows",
              use.atOptimizer()),
          true,
          "");
    }
    findings.because(name, "in geo mode each trainer trains a copy, and only changed rows travel");
    findings.report(GEO_COPY.with(name, Wording.bytes(embedding.bytes())));
    warnOfServerSettings();
    return Optional.of(
        new Placed(
            new SparseTable(
                id,
                name,
                embedding.rows(),
                embedding.width(),
                true,
                Holding.TRAINER_COPY,
                Optional.empty(),
                Optional.empty(),
                TableSpec.Accessor.SPARSE,
                true,
                0,
                job.servers(),
                0,
                Optional.empty(),
                Optional.empty()),
            ImmutableMap.of()));
  }

  private Optional<Placed> dense(Hindrance reason, boolean tell, String help) {
    findings.because(name, reason.why());
    if (tell) {
      boolean trained =
          uses.stream()
              .anyMatch(
                  use ->
                      use.model().parameters().containsKey(name)
                          && !use.model().flow().writers(name).isEmpty());
      findings.report(
          KEPT_DENSE
              .with(
                  name,
                  reason.why(),
                  Wording.bytes(embedding.bytes()),
                  trained ? traffic(job.mode()) : "",
                  help)
              .at(reason.location()));
    }
    warnOfServerSettings();
    return Optional.empty();
  }

  static String traffic(Mode mode) {
    return switch (mode) {
      case ASYNC, HALF_ASYNC -> ", and sends and receives that much at every step";
      case SYNC ->
          ", and at every step sends its gradient, up to that much, to every other trainer";
      case GEO -> ", and sends and receives that much at every exchange";
    };
  }

  private void warnOfServerSettings() {
    spec.serverKeys()
        .forEach(
            key ->
                findings.report(
                    IDLE_SETTING.with(key, name).at(job.location("tables", name, key))));
    uses.stream()
        .filter(use -> use.lookups().anyMatch(lookup -> Entries.of(lookup).isPresent()))
        .findFirst()
        .ifPresent(use -> findings.report(IDLE_SETTING.with("entry", name).at(use.atLookup())));
  }
}
