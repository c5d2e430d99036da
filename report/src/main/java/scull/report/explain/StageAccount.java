package scull.report.explain;

import static java.util.Objects.requireNonNull;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import scull.ir.Program;
import scull.job.manifest.PipelineEntry;
import scull.job.manifest.StageEntry;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Message;

/** The stages of a heter job, and the links between them. */
record StageAccount(PipelineEntry pipeline, Sizes whole, Ledger ledger) {
  void record(TablesAccount tables) {
    int microbatches = pipeline.microbatches();
    ledger.assume(
        "A step of a pipeline is one microbatch, and a stage holds " + microbatches + " at once.");
    for (StageEntry stage : pipeline.stages()) {
      Program program = requireNonNull(whole.parts().get(stage.folder()));
      ledger.add(
          new Lane(
              stage.folder(),
              Lane.Kind.STAGE,
              stage.replicas(),
              stage.device(),
              tables.memory(whole, program, microbatches),
              Sections.of(program, whole::source, reasons(stage))));
      tables.traffic().record(stage.folder(), stage.wiring(), program, whole);
    }
    for (PipelineEntry.Link link : pipeline.links()) {
      // All of a link's variables travel in one RPC.
      double all = link.variables().stream().mapToDouble(each -> whole.bytes(each.name())).sum();
      for (PipelineEntry.Crossing each : link.variables()) {
        String name = each.name();
        ledger.send(
            folder(link.from()),
            folder(link.to()),
            new Message(
                link.from() < link.to() ? "forward values" : "backward values",
                List.of(name),
                why(each),
                whole.bytes(name),
                all));
      }
    }
  }

  private String why(PipelineEntry.Crossing crossing) {
    return crossing.madeBy().map(maker -> maker + " makes it").orElse("the data gives it")
        + " in "
        + folder(crossing.madeIn())
        + ", and "
        + crossing.neededBy()
        + " needs it in "
        + folder(crossing.neededIn())
        + (crossing.relayed() ? "; it is relayed, since only neighbours talk" : "");
  }

  private String folder(int stage) {
    return pipeline.stages().get(stage).folder();
  }

  private static Map<List<Integer>, String> reasons(StageEntry stage) {
    Map<List<Integer>, String> reasons = new HashMap<>();
    for (StageEntry.Placed group : stage.placement()) {
      group
          .opsByBlock()
          .forEach((block, ops) -> ops.forEach(op -> reasons.put(List.of(block, op), group.why())));
    }
    return reasons;
  }
}
