package scull.plan;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import scull.plan.facts.Home;

/**
 * Dense parameters that the servers hold end to end, in this order.
 *
 * @param summary whether it accumulates data_norm statistics; otherwise it adds up weight changes
 * @param size the number of values
 * @param trainedBy the programs that change it, by position in the job
 * @param readBy the programs that have these parameters
 */
public record DenseTable(
    int id,
    boolean summary,
    ImmutableList<String> parameters,
    long size,
    ImmutableSet<Integer> trainedBy,
    ImmutableSet<Integer> readBy) {
  public Home home() {
    return new Home(summary ? Home.Kind.SUMMARY_TABLE : Home.Kind.DENSE_TABLE, id);
  }

  /** The name of its send context. */
  public String context() {
    return "dense_" + id;
  }
}
