package scull.verify.classic;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import scull.plan.spec.Mode;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Reference;
import scull.verify.step.Report;

/** Checks a job on the classic runtime, across its roles and against its lowered input. */
public final class ClassicCheck {
  private ClassicCheck() {}

  public static Report check(ClassicJob job) {
    Findings findings = new Findings();
    Comparison comparison =
        new Comparison(
            new Reference(job.lowered(), job.usersNames(), job.promises(), Set.of()), findings);
    Holdings holdings = new Holdings(job, comparison);
    NextValues next = new NextValues(comparison);
    TrainerSteps trainers = new TrainerSteps(job, holdings, comparison, next);
    List<List<Message>> byTrainer =
        IntStream.range(0, job.trainers().size()).mapToObj(trainers::check).toList();
    List<Message> all = byTrainer.stream().flatMap(List::stream).toList();
    requireWeights(job, all, findings);
    ServerSteps servers = new ServerSteps(job, holdings, comparison, next);
    (job.mode() == Mode.SYNC ? List.of(all) : distinct(byTrainer)).forEach(servers::check);
    next.expectRestUnchanged();
    IntStream.range(0, job.servers().size()).forEach(new ServerStartups(job, comparison)::check);
    comparison.expectEffects();
    return findings.finish(true);
  }

  private static void requireWeights(ClassicJob job, List<Message> messages, Findings findings) {
    boolean weighs =
        job.trainers().size() > 1
            && (job.mode() == Mode.GEO
                ? job.bindsShare()
                : job.mode() == Mode.SYNC && !job.promises().lossSums());
    String demand =
        (weighs ? "must" : "must not") + " be weighted by the trainer's share of the batch";
    for (Message message : messages) {
      if (message.weighted() != weighs) {
        findings.different(message.site().describe(), "\"" + message.name() + "\" " + demand);
      }
    }
  }

  /** Trainers that send the same need only one run of the servers. */
  private static List<List<Message>> distinct(List<List<Message>> byTrainer) {
    Set<List<List<Object>>> seen = new HashSet<>();
    return byTrainer.stream()
        .filter(messages -> seen.add(messages.stream().map(Message::content).toList()))
        .toList();
  }
}
