package scull.heter.cut;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.stream.IntStream;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.plan.spec.HeterSpec;
import scull.plan.spec.JobSpec;

/** How many processes run each stage. */
public final class Replicas {
  static final DiagnosticType MISCOUNTED =
      DiagnosticType.error(
          "stage-count",
          "heter.replicas has %d counts, but the program has %d stages",
          "give one count for each stage, or a single count for all stages after the first");
  static final DiagnosticType IDLE =
      DiagnosticType.warning(
          "idle-replicas",
          "stage %d has %d replicas, but only %d of them will get work: each thread of the first stage sends to one",
          "add trainers or threads");

  private Replicas() {}

  public static ImmutableList<Integer> of(JobSpec spec, int stages, Diagnostics diagnostics) {
    List<Integer> stated = spec.heter().orElse(HeterSpec.DEFAULTS).replicas();
    String location = spec.location("heter", "replicas");
    if (stated.size() != 1 && stated.size() != stages) {
      throw new ScullException(MISCOUNTED.with(stated.size(), stages).at(location));
    }
    ImmutableList<Integer> counts =
        IntStream.range(0, stages)
            .mapToObj(
                stage -> stage == 0 ? spec.trainers() : stated.get(stated.size() == 1 ? 0 : stage))
            .collect(toImmutableList());
    int senders = spec.trainers() * spec.threads();
    IntStream.range(1, stages)
        .filter(stage -> counts.get(stage) > senders)
        .forEach(
            stage -> diagnostics.report(IDLE.with(stage, counts.get(stage), senders).at(location)));
    return counts;
  }
}
