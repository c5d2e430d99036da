package scull.verify.classic;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import java.util.ArrayList;
import java.util.List;
import scull.plan.spec.Mode;
import scull.verify.step.Binding;
import scull.verify.step.Clock;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Reference;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Product;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** Checks that the servers turn the trainers' messages into the input's update. */
record ServerSteps(
    ClassicJob job, Holdings holdings, Comparison comparison, NextValues nextValues) {
  void check(List<Message> messages) {
    List<Machine> servers = new ArrayList<>();
    ListMultimap<Integer, Message> byServer = Multimaps.index(messages, Message::server);
    for (int server = 0; server < job.servers().size(); server++) {
      ServerRun run = new ServerRun(job, holdings, comparison, server);
      run.run(byServer.get(server));
      servers.add(run.machine);
      for (String name : run.machine.writers().keySet()) {
        if (input().isStored(name) && holdings.of(server, name).isEmpty()) {
          nextValues.expect(name, run.machine.value(name), run.machine.file());
        }
      }
      String steps = job.bindings().get(Binding.STEPS);
      if (steps != null
          && job.mode() != Mode.GEO
          && !new Clock(input()).advances(run.machine.value(steps), 1)) {
        findings()
            .value(
                run.machine.file(),
                "\"" + steps + "\" must grow by 1 at each step, since the schedules go by it");
      }
    }
    checkStored(servers);
  }

  private void checkStored(List<Machine> servers) {
    for (ClassicJob.Stored stored : job.stored()) {
      List<ClassicJob.Piece> pieces =
          stored.pieces().stream().filter(piece -> piece.server() < servers.size()).toList();
      boolean trained = input().trained().contains(stored.name());
      if (trained
          || pieces.stream()
              .anyMatch(piece -> servers.get(piece.server()).writers().containsKey(piece.name()))) {
        for (ClassicJob.Piece piece : pieces) {
          Machine server = servers.get(piece.server());
          if (job.mode() == Mode.GEO) {
            expectGeoSum(stored.name(), server, piece.name());
          } else {
            nextValues.expect(stored.name(), server.value(piece.name()), server.file());
          }
        }
      }
    }
  }

  /** A geo server adds an even share of what each trainer has changed since it last received. */
  private void expectGeoSum(String name, Machine server, String piece) {
    Term next = server.value(piece);
    Term before = comparison.terms().stored(name);
    List<Term> parts =
        next.isBinary("elementwise_add")
            ? List.of(next.x(), next.y())
            : List.copyOf(Terms.addends(next));
    Term share = parts.get(parts.get(0).equals(before) ? parts.size() - 1 : 0);
    boolean isScaled = share.isUnary("scale") && share.op().number("bias", 0) == 0;
    Term change = isScaled ? share.x() : share;
    boolean right =
        parts.size() == 2
            && parts.contains(before)
            && Product.close(
                isScaled ? share.op().number("scale", 1) : 1,
                job.bindsShare() ? 1 : 1.0 / job.trainers().size())
            && change.isBinary("elementwise_sub")
            && change.x().equals(before)
            && change.y().equals(TrainerRun.latest(comparison.terms(), name));
    findings().countComparison();
    if (!right) {
      findings()
          .different(
              server.placeOf(piece),
              "\""
                  + piece
                  + "\" does not grow by an even share of each trainer's change of \""
                  + name
                  + "\"");
    }
  }

  private Findings findings() {
    return comparison.findings();
  }

  private Reference input() {
    return comparison.input();
  }
}
