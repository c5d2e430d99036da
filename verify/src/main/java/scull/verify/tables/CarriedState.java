package scull.verify.tables;

import java.util.List;
import java.util.Optional;
import scull.verify.step.Binding;
import scull.verify.step.Clock;
import scull.verify.step.Comparison;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Term;

/** Checks what a role starts its first step with, and what it keeps for its next. */
record CarriedState(Trainer trainer, Comparison comparison, Deliveries deliveries) {
  void check() {
    for (String name : List.copyOf(trainer.ownState)) {
      comparison.expectInitial(name, trainer.startup.value(name), trainer.startup.file());
    }
    checkStepCount();
    checkLossTotal();
    trainer.receivers.forEach(this::checkBuffer);
  }

  private void checkStepCount() {
    String steps = trainer.role.bindings().getOrDefault(Binding.STEPS, "");
    if (!new Clock(comparison.input()).advances(trainer.machine.value(steps), 1)) {
      report(steps, "must grow by 1 at each step, since the launcher and the schedules go by it");
    }
  }

  /** The launcher reports the loss from a running total. */
  private void checkLossTotal() {
    Machine machine = trainer.machine;
    String total = trainer.role.bindings().getOrDefault(Binding.LOSS_TOTAL, "");
    Optional<String> loss = comparison.input().promises().loss();
    if (loss.isEmpty()
        || (trainer.role.stage().isPresent() && !machine.writers().containsKey(total))) {
      return;
    }
    Term next = machine.value(total);
    boolean adds =
        next.isBinary("elementwise_add")
            && next.x().equals(trainer.entry(total))
            && next.y().isUnary("reduce_mean");
    Term measured = adds ? next.y().x().flat() : next;
    Term wanted = machine.value(loss.get());
    if (!adds
        || !(measured.equals(wanted.flat())
            || (measured.isUnary("cast") && measured.x().equals(wanted)))) {
      report(total, "must grow by the loss at each step");
    }
  }

  private void checkBuffer(String buffer, String parameter) {
    List<Deliveries.Sent> sent = deliveries.dense.get(parameter);
    Term kept = trainer.machine.value(buffer);
    boolean adds =
        kept.isBinary("elementwise_add") && kept.x().equals(comparison.terms().stored(parameter));
    if (!buffer.equals(parameter)
        && sent.size() == 1
        && !(adds && kept.y().equals(sent.get(0).value()))) {
      report(buffer, "does not take the change that is sent for \"" + parameter + "\"");
    }
  }

  private void report(String name, String problem) {
    comparison.findings().value(trainer.machine.file(), "\"" + name + "\" " + problem);
  }
}
