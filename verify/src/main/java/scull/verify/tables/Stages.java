package scull.verify.tables;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.op.RpcOps;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;

/** A dry run of one microbatch through a pipeline, by the rules of Paddle's HeterSectionWorker. */
record Stages(List<Trainer> stages, Comparison comparison) {
  static final String SEND = RpcOps.STAGE_SEND;
  static final String LISTEN = RpcOps.STAGE_LISTEN;
  private static final String MICROBATCH = "microbatch_id";
  private static final ImmutableSet<Long> FORWARD_ROLES = ImmutableSet.of(0L, 16L, 256L);

  private record Message(Site site, int from, Map<String, Term> payload) {
    String name() {
      return site.op().text("message_name");
    }

    int to() {
      return site.op().text("mode").equals("backward") ? from - 1 : from + 1;
    }
  }

  /** Whether the batch comes back to the first stage. */
  boolean run() {
    List<Integer> replicas =
        stages.stream().map(each -> each.role.stage().orElseThrow().replicas()).toList();
    for (int stage = 0; stage < stages.size(); stage++) {
      new StageSetUp(stages.get(stage).role, stage, replicas, findings()).check(listener(stage));
    }
    int last = stages.size() - 1;
    // The batch must visit the stages in this order: 0, 1, ..., last, ..., 1, 0.
    for (int turn = 0; turn <= 2 * last; turn++) {
      int stage = turn <= last ? turn : 2 * last - turn;
      List<Message> sent = runHalf(stage, turn <= last);
      int next = turn < last ? stage + 1 : stage - 1;
      List<Message> wanted =
          sent.stream().filter(message -> message.to() == next && next >= 0).limit(1).toList();
      sent.stream()
          .filter(message -> !wanted.contains(message))
          .forEach(
              message ->
                  findings()
                      .deadlock(
                          message.site().describe(),
                          "no stage is waiting for the message \""
                              + message.name()
                              + "\" at this point"));
      if (next >= 0 && wanted.isEmpty()) {
        findings()
            .deadlock(
                machine(stage).file(),
                "stage "
                    + next
                    + " waits for a "
                    + (next > stage ? "forward" : "backward")
                    + " message that stage "
                    + stage
                    + " never sends");
        return false;
      }
      wanted.forEach(this::deliver);
    }
    return true;
  }

  private List<Message> runHalf(int stage, boolean forward) {
    Machine machine = machine(stage);
    int block = (stage == 0 ? 0 : 1) + (forward ? 0 : 1);
    List<Site> sites =
        new ArrayList<>(block < program(stage).blocks().size() ? machine.sites(block) : List.of());
    if (stage == stages.size() - 1) {
      sites.sort(
          Comparator.comparing(
              site -> !FORWARD_ROLES.contains(site.op().integer(OpRole.ATTRIBUTE, -1))));
    }
    List<Message> sent = new ArrayList<>();
    for (Site site : sites) {
      if (site.op().type().equals(SEND)) {
        Map<String, Term> payload = new LinkedHashMap<>();
        site.op().texts("send_var_name").stream()
            .filter(name -> !name.equals(MICROBATCH))
            .forEach(name -> payload.put(name, machine.read(site, name)));
        sent.add(new Message(site, stage, payload));
      } else if (!site.op().type().equals(LISTEN)) {
        machine.run(site);
      }
    }
    return sent;
  }

  private void deliver(Message message) {
    String place = message.site().describe();
    Op op = message.site().op();
    int to = message.to();
    boolean registered =
        listener(to).stream()
            .flatMap(site -> site.op().texts("message_to_block_id").stream())
            .anyMatch(entry -> entry.startsWith(message.name() + ":"));
    // The receiver looks for "forward" first.
    String heard =
        message.name().contains("forward")
            ? "forward"
            : message.name().contains("backward") ? "backward" : "";
    if (!registered) {
      findings().deadlock(place, "stage " + to + " does not listen for \"" + message.name() + "\"");
    } else if (!heard.equals(to > message.from() ? "forward" : "backward")
        || !heard.equals(op.attribute("mode").isEmpty() ? "forward" : op.text("mode"))) {
      findings()
          .deadlock(
              place,
              "the name \"" + message.name() + "\" and the mode do not give the same direction");
    }
    if (!op.texts("send_var_name").contains(MICROBATCH) || !op.texts("recv_var_name").isEmpty()) {
      findings().message(place, "a message must carry " + MICROBATCH + ", and expect no reply");
    }
    message
        .payload()
        .forEach(
            (name, value) -> {
              Optional<VarType> sent = machine(message.from()).var(name).map(Var::type);
              if (value.equals(comparison.terms().unset())) {
                findings().message(place, "\"" + name + "\" is sent before anything writes it");
              } else if (sent.isEmpty() || !sent.equals(machine(to).var(name).map(Var::type))) {
                findings()
                    .message(
                        place,
                        "stage "
                            + to
                            + " does not declare \""
                            + name
                            + "\" with the type and shape that is sent");
              }
              machine(to).receive(name, value);
            });
  }

  /** Later stages run only the first op of block 0. */
  private Optional<Site> listener(int stage) {
    return machine(stage).sites(0).stream()
        .limit(stage == 0 ? Long.MAX_VALUE : 1)
        .filter(site -> site.op().type().equals(LISTEN))
        .findFirst();
  }

  private Machine machine(int stage) {
    return stages.get(stage).machine;
  }

  private Program program(int stage) {
    return stages.get(stage).role.programs().main();
  }

  private Findings findings() {
    return comparison.findings();
  }
}
