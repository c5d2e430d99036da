package scull.verify.classic;

import com.google.common.collect.Sets;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.VarType;
import scull.plan.spec.Mode;
import scull.verify.step.Binding;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Programs;
import scull.verify.step.Reference;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Term;

/** Checks that a trainer computes the input's step, and ends it with the servers' weights. */
record TrainerSteps(
    ClassicJob job, Holdings holdings, Comparison comparison, NextValues nextValues) {
  /** Gives what the trainer sends in a step. */
  List<Message> check(int rank) {
    ClassicJob.TrainerFiles files = job.trainers().get(rank);
    Programs programs = files.programs();
    Machine startup = start(rank, programs.startupFile(), programs.startup(), null).machine;
    TrainerRun step = start(rank, programs.mainFile(), programs.main(), startup);
    Map<String, TrainerRun> others = new HashMap<>();
    files
        .others()
        .forEach(
            (name, program) ->
                others.put(name, start(rank, files.folder() + "/" + name, program, startup)));
    comparison.expectResults(List.of(step.machine));
    Optional.ofNullable(others.get("idle.pb")).ifPresent(idle -> requireIdle(idle, step));
    for (String name : step.machine.writers().keySet()) {
      Term next = step.machine.value(name);
      if (input().isStored(name) && !next.equals(TrainerRun.latest(comparison.terms(), name))) {
        nextValues.expect(name, next, step.machine.file());
      }
    }
    TrainerRun sender = others.getOrDefault("exchange.pb", step);
    Machine receiver = others.getOrDefault("communicator.pb", sender).machine;
    checkStored(startup, step, receiver);
    if (job.mode() == Mode.GEO) {
      requireRenewed(sender.machine, startup);
      comparison.expectState(List.of(step.machine), step.machine.writers()::containsKey);
    }
    return sender.sent;
  }

  private TrainerRun start(int rank, String file, Program program, @Nullable Machine startup) {
    TrainerRun run = new TrainerRun(job, holdings, comparison, rank, file, program, startup);
    new Barriers(job, findings())
        .check(
            file,
            program,
            rank,
            startup == null ? Barriers.Phase.FETCHING : Barriers.Phase.SENDING);
    run.machine.run(0);
    return run;
  }

  private void checkStored(Machine startup, TrainerRun step, Machine receiver) {
    for (ClassicJob.Stored stored : job.stored()) {
      String name = stored.name();
      if (job.remote().contains(name) || step.machine.var(name).isEmpty()) {
        continue;
      }
      if (!stored.isParameter()) {
        comparison.expectInitial(name, startup.value(name), startup.file());
        continue;
      }
      requireLatest(startup, name);
      if (input().trained().contains(name)) {
        requireLatest(receiver, name);
      }
    }
  }

  /** A sync trainer without data must still send each dense gradient, as zeros. */
  private void requireIdle(TrainerRun idle, TrainerRun step) {
    Set<List<Object>> sent = new HashSet<>();
    for (Message message : idle.sent) {
      sent.add(List.of(message.server(), message.name()));
      if (!message.value().isConstant(0)) {
        findings()
            .gradient(
                message.site().describe(),
                "a trainer without data must send zeros as \"" + message.name() + "\"");
      }
    }
    step.sent.stream()
        .filter(message -> !sent.contains(List.<Object>of(message.server(), message.name())))
        .filter(
            message ->
                step.machine
                    .var(message.name())
                    .filter(var -> var.type().kind() == VarType.Kind.LOD_TENSOR)
                    .isPresent())
        .forEach(
            message ->
                findings()
                    .gradient(
                        idle.machine.file(),
                        "a trainer without data must send zeros as \"" + message.name() + "\""));
  }

  /** A geo trainer measures its next change from the weights that it has just received. */
  private void requireRenewed(Machine exchange, Machine startup) {
    for (String name : Sets.union(exchange.writers().keySet(), startup.writers().keySet())) {
      if (input().isStored(name)
          || job.binds(Binding.BATCH_SHARE, name)
          || exchange.var(name).filter(Var::persistable).isEmpty()) {
        continue;
      }
      if (!exchange.writers().containsKey(name)) {
        findings()
            .value(
                exchange.file(),
                "\"" + name + "\" is not renewed, so each change would be sent again");
      } else if (startup.value(name).kind() == Term.Kind.SYMBOL) {
        comparison.expect(
            "\"" + name + "\"", startup.value(name), exchange.value(name), exchange.file());
      }
    }
  }

  private void requireLatest(Machine machine, String name) {
    if (!machine.value(name).equals(TrainerRun.latest(comparison.terms(), name))) {
      findings()
          .message(
              machine.placeOf(name),
              "the trainer does not receive all of \"" + name + "\" from the servers, in order");
    }
  }

  private Findings findings() {
    return comparison.findings();
  }

  private Reference input() {
    return comparison.input();
  }
}
