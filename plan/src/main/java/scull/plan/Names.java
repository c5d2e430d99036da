package scull.plan;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.ir.Program;
import scull.ir.Var;

/**
 * The variables that Scull adds and the launcher touches. All start with a prefix that none of the
 * user's names starts with.
 */
public record Names(String prefix) {
  public static Names avoiding(Stream<Program> programs) {
    Set<String> taken =
        programs
            .flatMap(program -> program.blocks().stream())
            .flatMap(block -> block.vars().stream())
            .map(Var::name)
            .filter(name -> name.startsWith("scull"))
            .map(name -> name.substring(0, name.indexOf('.') + 1))
            .collect(toImmutableSet());
    return new Names(
        IntStream.iterate(0, n -> n + 1)
            .mapToObj(n -> n == 0 ? "scull." : "scull" + n + ".")
            .filter(prefix -> !taken.contains(prefix))
            .findFirst()
            .orElseThrow());
  }

  /** The steps that this trainer has taken. */
  public String steps() {
    return prefix + "steps";
  }

  /** The steps that other trainers, and earlier runs, have taken. The launcher sets it. */
  public String otherSteps() {
    return prefix + "other_steps";
  }

  /** The sum of this trainer's losses, from which the launcher shows progress. */
  public String lossTotal() {
    return prefix + "loss_total";
  }

  /** In sync mode, this trainer's part of the combined batch. The launcher sets it. */
  public String batchShare() {
    return prefix + "batch_share";
  }

  /** In sync mode, 1 divided by the number of trainers that have a batch. The launcher sets it. */
  public String evenShare() {
    return prefix + "even_share";
  }

  /** In sync mode, the number of trainers that have a batch. The launcher sets it. */
  public String pushers() {
    return prefix + "pushers";
  }

  /** This trainer's place among those. The launcher sets it. */
  public String pusher() {
    return prefix + "pusher";
  }

  /** What steps without a gradient have made of one part of a table's rows. */
  public String probe(String table, int part) {
    return prefix + "probe." + part + "." + table;
  }

  /** Where a dense parameter arrives from the servers. */
  public String received(String parameter) {
    return prefix + "received." + parameter;
  }

  /** What one step added to a dense parameter. */
  public String change(String parameter) {
    return prefix + "change." + parameter;
  }

  /** Every id that a step trains in a table. In sync mode, trainers join theirs. */
  public String batchIds(String table) {
    return batchPrefix() + "ids." + table;
  }

  /** The gradient of each of {@link #batchIds}. */
  public String batchRows(String table) {
    return batchPrefix() + "rows." + table;
  }

  /** The shows and clicks of each of {@link #batchIds}. */
  public String batchCounts(String table) {
    return batchPrefix() + "counts." + table;
  }

  public boolean isJoinedAcrossTrainers(String name) {
    return name.startsWith(batchPrefix());
  }

  private String batchPrefix() {
    return prefix + "batch.";
  }

  /** In sync mode, the keys of the rows that show when a push has been applied. */
  public String markerIds(int push) {
    return prefix + "marker.ids." + push;
  }

  public String markerRows(int push) {
    return prefix + "marker.rows." + push;
  }
}
