package scull.verify.step;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * What job.json says of one program.
 *
 * @param lossSums whether the loss is a sum over the batch, and not a mean
 * @param scored the predictions and labels that evaluation reads
 * @param schedules by rate variable; empty where job.json names the rate but not its formula
 * @param differences by parameter, what its verdict allows
 */
public record Promises(
    Optional<String> loss,
    boolean lossSums,
    Set<String> feeds,
    List<String> scored,
    Map<String, Optional<Formula>> schedules,
    Map<String, List<String>> differences) {

  /** For a program that comes without a job. */
  public static Promises none(Optional<String> loss) {
    return new Promises(loss, false, Set.of(), List.of(), Map.of(), Map.of());
  }

  /** Whether the parameter's verdict names a difference in these words. */
  public boolean allows(String parameter, String words) {
    return differences.getOrDefault(parameter, List.of()).stream()
        .anyMatch(how -> how.contains(words));
  }
}
