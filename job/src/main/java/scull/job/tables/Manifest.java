package scull.job.tables;

import static scull.job.json.Json.object;

import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.SetMultimap;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;
import scull.job.worker.TrainerDescriptions;
import scull.plan.Plan;
import scull.plan.ServerRule;
import scull.plan.SparseTable;
import scull.plan.Verdict;
import scull.plan.spec.JobSpec;

/** The content of job.json: the plan, and all that the launcher needs to know. */
public final class Manifest {
  public static final String FILE = "job.json";
  public static final String FORMAT = "scull-job";
  public static final int VERSION = 1;

  public static final DiagnosticType NOT_A_JOB =
      DiagnosticType.error(
          "not-a-job",
          "%s is not a job folder: %s",
          "name a folder that \"scull transpile\" wrote");

  private Manifest() {}

  public static boolean isIn(Path folder) {
    return Files.exists(folder.resolve(FILE));
  }

  /**
   * @throws UsageException if the folder has no job.json
   */
  public static void requireIn(Path folder) {
    if (!isIn(folder)) {
      throw new UsageException(
          NOT_A_JOB.with(folder, Files.exists(folder) ? "it has no " + FILE : "it does not exist"));
    }
  }

  static Map<String, Object> of(
      Plan plan,
      List<Trainer> trainers,
      Coordination coordination,
      Map<String, String> communicator,
      Set<String> files) {
    JobSpec spec = plan.spec();
    SetMultimap<Integer, Long> paddings = LinkedHashMultimap.create();
    trainers.forEach(
        trainer ->
            trainer.ops(RemoteOps.PULL).stream()
                .filter(pull -> !pull.role().isUpdate())
                .forEach(
                    pull -> paddings.put(RemoteOps.tableId(pull), new Lookup(pull).padding())));
    return object(
        "format", FORMAT,
        "format_version", VERSION,
        "runtime", "tables",
        "mode", spec.mode().label(),
        "servers", spec.servers(),
        "trainers", spec.trainers(),
        "threads", spec.threads(),
        "max_lead", spec.maxLead(),
        "native_loop", TrainerDescriptions.runs(spec),
        "communicator", communicator,
        "sparse_tables",
            plan.sparse().stream().map(table -> sparse(table, paddings.get(table.id()))).toList(),
        "dense_tables",
            plan.dense().stream()
                .map(
                    table ->
                        object(
                            "id",
                            table.id(),
                            "rule",
                            table.summary() ? "summary" : "sum",
                            "size",
                            table.size(),
                            "parameters",
                            table.parameters()))
                .toList(),
        "coordination",
            object(
                "mailboxes",
                coordination.mailboxes(),
                "mailbox_size",
                coordination.mailboxSize(),
                "outboxes",
                coordination.outboxes(),
                "outbox_size",
                coordination.outboxSize(),
                "barrier",
                coordination.barrier()),
        "roles", trainers.stream().map(RoleManifest::of).toList(),
        "verdicts", verdicts(plan),
        "per_trainer", plan.perTrainer(),
        "files", Stream.concat(Stream.of(FILE), files.stream()).toList());
  }

  /** Each parameter's verdict, as job.json and reports give it. */
  public static List<Map<String, Object>> verdicts(Plan plan) {
    return plan.verdicts().stream()
        .map(
            verdict ->
                object(
                    "parameter",
                    verdict.parameter(),
                    "home",
                    verdict.home().label(),
                    "reason",
                    verdict.reason(),
                    "verdict",
                    verdict.fidelity(),
                    "differences",
                    verdict.differences().stream().map(Verdict.Difference::how).toList()))
        .toList();
  }

  private static Map<String, Object> sparse(SparseTable table, Set<Long> paddings) {
    return object(
        "id", table.id(),
        "name", table.name(),
        "rows", table.rows(),
        "width", table.width(),
        "bounded", table.bounded(),
        "unread_row",
            paddings.stream()
                .filter(padding -> paddings.size() == 1 && padding != Lookup.NO_PADDING)
                .findFirst(),
        "shards", table.shards(),
        "accessor", table.accessor(),
        "rule", table.rule().map(Manifest::rule).orElse(object("name", "geo")),
        "seed",
            Optional.of(JobPaths.seed(table))
                .filter(path -> table.holding().trainersPullRows() && table.seeded()),
        "evicts", table.eviction().isPresent());
  }

  private static Map<String, Object> rule(ServerRule rule) {
    if (rule instanceof ServerRule.Adam adam) {
      return object(
          "name",
          "adam",
          "rate",
          adam.rate(),
          "beta1",
          adam.beta1(),
          "beta2",
          adam.beta2(),
          "epsilon",
          adam.epsilon());
    }
    return object("name", rule.kind(), "rate", rule.rate());
  }
}
