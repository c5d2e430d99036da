package scull.heter;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.List;
import scull.heter.cut.Cut;
import scull.heter.place.Place;
import scull.heter.step.LinkOps;
import scull.heter.step.Placement;
import scull.heter.transfer.Transfer;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.op.RemoteOps;
import scull.passes.Pipeline;
import scull.passes.Role;
import scull.plan.Planner;
import scull.plan.ProgramPlan;
import scull.plan.spec.Device;
import scull.plan.yaml.JobYaml;

/** The three passes, run on one program. */
record Splitting(
    ProgramPlan plan, Program placed, List<Role> stages, List<Diagnostic> diagnostics) {
  static Splitting of(Net net) {
    return of(net, "heter: true");
  }

  static Splitting of(Net net, String yaml) {
    Diagnostics diagnostics = new Diagnostics();
    ProgramPlan plan =
        Planner.plan(List.of(net.source()), JobYaml.parse(yaml, "job.yaml").build(), diagnostics)
            .programs()
            .get(0);
    List<Program> results = new ArrayList<>();
    List<Role> stages =
        new Pipeline(ImmutableList.of(new Place(plan), new Transfer(plan), new Cut(plan)))
            .run(
                ImmutableList.of(new Role("trainer", plan.model().main(), plan.model().startup())),
                diagnostics,
                (pass, roles, time) -> results.add(roles.get(0).main()));
    return new Splitting(plan, results.get(0), stages, diagnostics.all());
  }

  List<String> devices() {
    return Placement.devices(placed).stream().map(Device::label).toList();
  }

  int stageOf(String result) {
    Dataflow flow = Dataflow.of(placed);
    return Placement.of(flow.op(flow.writers(result).get(0))).orElseThrow().stage();
  }

  List<Op> ops(int stage, String type) {
    return stages
        .get(stage)
        .main()
        .allOps()
        .filter(op -> op.type().equals(type) && !RemoteOps.makesRows(op))
        .toList();
  }

  /** The variables of one message, without the runtime's own. */
  List<String> sent(int from, int to) {
    Op send =
        ops(from, LinkOps.SEND).stream()
            .filter(op -> op.text("message_name").equals(LinkOps.message(from, to)))
            .findFirst()
            .orElseThrow();
    return send.texts("send_var_name").stream()
        .filter(name -> !name.equals(LinkOps.MICROBATCH))
        .toList();
  }
}
