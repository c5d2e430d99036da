package scull.verify.tables;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.Program;
import scull.plan.facts.Holding;
import scull.plan.facts.RowFormat;
import scull.plan.facts.RuleKind;
import scull.plan.spec.Mode;
import scull.serialization.tables.DescribedTables;
import scull.serialization.trainer.DescribedTrainer;
import scull.verify.step.Binding;
import scull.verify.step.Programs;
import scull.verify.step.Promises;

/**
 * The files of a job on the tables runtime.
 *
 * @param mail by id, the size of each table through which trainers meet
 */
public record TablesJob(
    Mode mode,
    int servers,
    int trainers,
    DescribedTables described,
    List<Sparse> sparse,
    List<Dense> dense,
    Map<Long, Long> mail,
    List<Training> trainings) {

  /**
   * A sparse table as job.json has it.
   *
   * @param seed the program that gives its first rows, with its path
   */
  public record Sparse(
      long id,
      String name,
      long width,
      boolean bounded,
      long shards,
      Holding holding,
      Optional<RuleKind> rule,
      Optional<RowFormat> format,
      Optional<Map.Entry<String, Program>> seed) {
    long storedWidth() {
      return format.map(found -> found.storedWidth(width)).orElse(width);
    }
  }

  /** A dense table as job.json has it. Its parameters lie in this order. */
  public record Dense(long id, String rule, long size, List<String> parameters) {
    boolean isSummary() {
      return rule.equals("summary");
    }
  }

  /**
   * One input program, and what was made of it.
   *
   * @param whole the programs whose startup gives the first weights
   * @param roles one trainer, or the stages of a pipeline
   */
  public record Training(Programs input, Promises promises, Programs whole, List<Role> roles) {}

  /**
   * A trainer or a stage.
   *
   * @param receives by dense table, the variables that it is pulled into
   * @param bindings by purpose, the variables that the launcher sets or reads
   * @param markers by the variable of its ids, the table to which a sync trainer's marker goes
   * @param exchanges by variable, how sync trainers combine it
   * @param description present if Paddle's own loop runs the role
   */
  public record Role(
      String folder,
      Programs programs,
      Map<Long, List<String>> receives,
      Map<Binding, String> bindings,
      Map<String, Long> markers,
      Map<String, String> exchanges,
      Optional<DescribedTrainer> description,
      Optional<Stage> stage) {
    /** The entry in {@code exchanges} of a list whose rows go to the trainers of these keys. */
    public static String dealtBy(String keys) {
      return "deal by " + keys;
    }

    boolean binds(Binding purpose, String name) {
      return name.equals(bindings.get(purpose));
    }

    String descriptionFile() {
      return folder + "/trainer.pbtxt";
    }
  }

  /** A role's part in a pipeline. */
  public record Stage(boolean onCpu, int replicas, List<BindingSite> sites) {}

  /** An attribute that the launcher fills in. */
  public record BindingSite(int block, int op, String attribute, String value) {
    /** With the value that Paddle expects in the attribute. */
    public BindingSite(int block, int op, String attribute) {
      this(block, op, attribute, expectedIn(attribute));
    }

    static String expectedIn(String attribute) {
      return switch (attribute) {
        case "endpoint" -> "own_address";
        case "next_endpoints" -> "next_addresses";
        case "previous_endpoints" -> "previous_addresses";
        default -> "replica";
      };
    }
  }
}
