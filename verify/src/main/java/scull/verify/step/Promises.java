package scull.verify.step;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.Set;
import scull.plan.facts.Deviation;

/**
 * What job.json says of one program.
 *
 * @param lossSums whether the loss is a sum over the batch, and not a mean
 * @param scored the predictions and labels that evaluation reads
 * @param schedules by rate variable; empty where job.json names the rate but not its formula
 * @param deviations by parameter, what its verdict allows
 */
public record Promises(
    Optional<String> loss,
    boolean lossSums,
    Set<String> feeds,
    List<String> scored,
    Map<String, Optional<Formula>> schedules,
    Map<String, List<Deviation>> deviations) {

  /** For a program that comes without a job. */
  public static Promises none(Optional<String> loss) {
    return new Promises(loss, false, Set.of(), List.of(), Map.of(), Map.of());
  }

  public boolean allows(String parameter, Deviation deviation) {
    return deviations.getOrDefault(parameter, List.of()).contains(deviation);
  }

  public boolean allows(String parameter, Deviation.Kind kind) {
    return allows(parameter, Deviation.of(kind));
  }

  /** The rate that the parameter's verdict puts in the place of the input's. */
  public OptionalDouble fixedRate(String parameter) {
    return deviations.getOrDefault(parameter, List.of()).stream()
        .filter(deviation -> deviation.kind() == Deviation.Kind.FIXED_RATE)
        .flatMapToDouble(deviation -> deviation.number().stream())
        .findFirst();
  }
}
