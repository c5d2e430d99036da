package scull.verify.classic;

import java.util.List;
import java.util.Map;
import java.util.Set;
import scull.ir.Program;
import scull.plan.spec.Mode;
import scull.verify.step.Binding;
import scull.verify.step.Programs;
import scull.verify.step.Promises;
import scull.verify.symbolic.Rows;

/**
 * The files of a job on the classic runtime.
 *
 * @param lowered the input, as Paddle 1.8.5 runs it
 * @param usersNames the variables of the input before it was lowered
 * @param endpoints what stands for each server's address
 * @param remote the tables whose rows trainers pull
 * @param bindings by purpose, the variables that the launcher sets or reads
 */
public record ClassicJob(
    Mode mode,
    Programs lowered,
    Set<String> usersNames,
    Promises promises,
    List<TrainerFiles> trainers,
    List<Programs> servers,
    List<String> endpoints,
    List<Stored> stored,
    Set<String> remote,
    Map<Binding, String> bindings) {

  /**
   * @param others by file name, such as {@code idle.pb}, its programs beside the main one
   */
  public record TrainerFiles(String folder, Programs programs, Map<String, Program> others) {}

  /** A variable that lasts, with its slices or copies on the servers. */
  public record Stored(String name, boolean isParameter, boolean isSliced, List<Piece> pieces) {}

  /** What one server keeps of a variable. */
  public record Piece(int server, String name, long firstRow, List<Long> shape) {
    Rows rows() {
      return new Rows(firstRow, shape.isEmpty() ? 1 : shape.get(0));
    }
  }

  /** Whether the launcher tells each trainer its share. */
  boolean bindsShare() {
    return bindings.containsKey(Binding.BATCH_SHARE);
  }

  boolean binds(Binding purpose, String name) {
    return name.equals(bindings.get(purpose));
  }
}
