package scull.job.worker;

import com.google.common.collect.ImmutableList;
import java.util.List;
import scull.ir.Program;

/**
 * What a trainer description says about the rewritten program.
 *
 * @param main the trainer's program
 */
public record WorkerFacts(
    Program main, String loss, List<DenseFacts> dense, List<SparseFacts> sparse) {
  public WorkerFacts {
    dense = ImmutableList.copyOf(dense);
    sparse = ImmutableList.copyOf(sparse);
  }

  /**
   * @param values the variables that the table is pulled into, in table order
   * @param gradients the variables that are sent; empty for a table that this program only reads
   */
  public record DenseFacts(int id, List<String> values, List<String> gradients) {
    public DenseFacts {
      values = ImmutableList.copyOf(values);
      gradients = ImmutableList.copyOf(gradients);
    }
  }

  /**
   * @param width of the rows that the program gets
   * @param cvm whether those rows start with show and click columns
   * @param gradients empty for a table that this program only reads
   */
  public record SparseFacts(
      int id,
      String name,
      int width,
      boolean cvm,
      List<String> ids,
      List<String> outputs,
      List<String> gradients) {
    public SparseFacts {
      ids = ImmutableList.copyOf(ids);
      outputs = ImmutableList.copyOf(outputs);
      gradients = ImmutableList.copyOf(gradients);
    }
  }
}
