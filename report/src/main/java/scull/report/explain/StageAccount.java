package scull.report.explain;

import static java.util.Objects.requireNonNull;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import scull.ir.Program;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Message;
import scull.report.folder.Node;
import scull.report.folder.SavedJob;

/** The stages of a heter job, and the links between them. */
record StageAccount(SavedJob job, Sizes whole, Ledger ledger) {
  void record(TablesAccount tables) {
    Node heter = job.manifest().get("heter");
    List<Node> stages = heter.items("stages");
    int microbatches = heter.count("microbatches");
    ledger.assume(
        "A step of a pipeline is one microbatch, and a stage holds " + microbatches + " at once.");
    for (Node stage : stages) {
      Program program = requireNonNull(whole.parts().get(stage.text("folder")));
      ledger.add(
          new Lane(
              stage.text("folder"),
              Lane.Kind.STAGE,
              stage.count("replicas"),
              stage.text("device"),
              tables.memory(whole, program, microbatches),
              Sections.of(program, whole::source, reasons(stage))));
      tables.traffic().record(stage, program, whole);
    }
    for (Node link : heter.items("links")) {
      List<Node> variables = link.items("variables");
      // All of a link's variables travel in one RPC.
      double all = variables.stream().mapToDouble(each -> whole.bytes(each.text("name"))).sum();
      for (Node each : variables) {
        String name = each.text("name");
        ledger.send(
            folder(stages, link, "from"),
            folder(stages, link, "to"),
            new Message(
                link.number("from") < link.number("to") ? "forward values" : "backward values",
                List.of(name),
                why(stages, each),
                whole.bytes(name),
                all));
      }
    }
  }

  private static String why(List<Node> stages, Node crossing) {
    String maker = crossing.text("made_by");
    return (maker.equals("feed") ? "the data gives it" : maker + " makes it")
        + " in "
        + folder(stages, crossing, "made_in")
        + ", and "
        + crossing.text("needed_by")
        + " needs it in "
        + folder(stages, crossing, "needed_in")
        + (crossing.flag("relayed") ? "; it is relayed, since only neighbours talk" : "");
  }

  private static String folder(List<Node> stages, Node owner, String key) {
    return stages.get(owner.index(key, stages.size())).text("folder");
  }

  private static Map<List<Integer>, String> reasons(Node stage) {
    Map<List<Integer>, String> reasons = new HashMap<>();
    for (Node group : stage.items("placement")) {
      Node blocks = group.get("ops_by_block");
      for (Object key : blocks.fields().keySet()) {
        int block = (int) new Node(blocks.file(), blocks.path(), key).number(0, Integer.MAX_VALUE);
        blocks
            .items(key.toString())
            .forEach(
                op ->
                    reasons.put(
                        List.of(block, (int) op.number(0, Integer.MAX_VALUE)), group.text("why")));
      }
    }
    return reasons;
  }
}
