package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.collect.Lists;
import com.google.common.primitives.Ints;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import scull.job.json.Fields;

/**
 * One stage of a pipeline.
 *
 * @param device its label in the program
 * @param persistable the variables that last between steps
 */
public record StageEntry(
    String folder,
    String device,
    String runsOn,
    int replicas,
    boolean computesLoss,
    double flopsPerSample,
    Wiring wiring,
    Half forward,
    Half backward,
    List<String> persistable,
    List<BindingSite> bindingSites,
    List<Placed> placement) {
  /** What the forward or the backward half receives, sends and keeps to itself. */
  public record Half(List<String> entrance, List<String> exit, List<String> kept) {
    static Half read(Fields half) {
      return new Half(half.texts("entrance"), half.texts("exit"), half.texts("private"));
    }

    Map<String, Object> json() {
      return object("entrance", entrance, "exit", exit, "private", kept);
    }
  }

  /** An attribute that the launcher fills with an address or a rank. */
  public record BindingSite(int block, int op, String attribute, String value) {
    static BindingSite read(Fields site) {
      return new BindingSite(
          site.index("block"), site.index("op"), site.text("attribute"), site.text("value"));
    }

    Map<String, Object> json() {
      return object("block", block, "op", op, "attribute", attribute, "value", value);
    }
  }

  /** The ops that are in this stage for one reason. */
  public record Placed(String reason, String why, Map<Integer, List<Integer>> opsByBlock) {
    static Placed read(Fields group) {
      Fields blocks = group.object("ops_by_block");
      Map<Integer, List<Integer>> ops = new LinkedHashMap<>();
      for (String key : blocks.keys()) {
        Integer block = Ints.tryParse(key);
        if (block == null) {
          throw group.wrong("ops_by_block", "an object whose keys are numbers of blocks");
        }
        ops.put(block, blocks.indexes(key));
      }
      return new Placed(group.text("reason"), group.text("why"), ops);
    }

    Map<String, Object> json() {
      return object("reason", reason, "why", why, "ops_by_block", opsByBlock);
    }
  }

  static StageEntry read(Fields stage) {
    Fields variables = stage.object("variables");
    return new StageEntry(
        Manifests.path(stage, "folder"),
        stage.text("device"),
        stage.text("runs_on"),
        stage.count("replicas"),
        stage.flag("computes_loss"),
        stage.number("estimated_flops_per_sample"),
        Wiring.read(stage),
        Half.read(variables.object("forward")),
        Half.read(variables.object("backward")),
        variables.texts("persistable"),
        stage.each("binding_sites", BindingSite::read),
        stage.each("placement", Placed::read));
  }

  Map<String, Object> json() {
    Map<String, Object> stage =
        object(
            "folder",
            folder,
            "device",
            device,
            "runs_on",
            runsOn,
            "replicas",
            replicas,
            "computes_loss",
            computesLoss,
            "estimated_flops_per_sample",
            flopsPerSample);
    stage.putAll(wiring.json());
    stage.put(
        "variables",
        object("forward", forward.json(), "backward", backward.json(), "persistable", persistable));
    stage.put("binding_sites", Lists.transform(bindingSites, BindingSite::json));
    stage.put("placement", Lists.transform(placement, Placed::json));
    return stage;
  }
}
