package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.collect.Lists;
import com.google.common.collect.Maps;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.limit.Limit;
import scull.job.json.Fields;
import scull.plan.spec.Device;
import scull.plan.spec.HeterSpec;

/**
 * The stages of a heter job, and the links between them.
 *
 * @param costs the assumptions behind every estimate
 */
public record PipelineEntry(
    boolean autoPlace,
    int microbatches,
    HeterSpec.Costs costs,
    List<StageEntry> stages,
    List<Link> links) {
  /** One RPC from a stage to its neighbour. Stages go by their positions. */
  public record Link(
      int from, int to, String message, double bytesPerSample, List<Crossing> variables) {
    static Link read(Fields link, int stages) {
      return new Link(
          link.index("from", stages),
          link.index("to", stages),
          link.text("message"),
          link.number("estimated_bytes_per_sample"),
          link.each("variables", variable -> Crossing.read(variable, stages)));
    }

    Map<String, Object> json() {
      return object(
          "from",
          from,
          "to",
          to,
          "message",
          message,
          "estimated_bytes_per_sample",
          bytesPerSample,
          "variables",
          Lists.transform(variables, Crossing::json));
    }
  }

  /**
   * A variable on a link.
   *
   * @param madeBy and {@code neededBy} are op types; the first is empty for a feed
   */
  public record Crossing(
      String name,
      String dtype,
      List<Long> shape,
      int lodLevel,
      double bytesPerSample,
      int madeIn,
      Optional<String> madeBy,
      int neededIn,
      String neededBy,
      boolean relayed) {
    private static final String FEED = "feed";

    static Crossing read(Fields value, int stages) {
      return new Crossing(
          value.text("name"),
          value.text("dtype"),
          value.integers("shape"),
          value.index("lod_level"),
          value.number("estimated_bytes_per_sample"),
          value.index("made_in", stages),
          Optional.of(value.text("made_by")).filter(maker -> !maker.equals(FEED)),
          value.index("needed_in", stages),
          value.text("needed_by"),
          value.flag("relayed"));
    }

    Map<String, Object> json() {
      return object(
          "name",
          name,
          "dtype",
          dtype,
          "shape",
          shape,
          "lod_level",
          lodLevel,
          "estimated_bytes_per_sample",
          bytesPerSample,
          "made_in",
          madeIn,
          "made_by",
          madeBy.orElse(FEED),
          "needed_in",
          neededIn,
          "needed_by",
          neededBy,
          "relayed",
          relayed);
    }
  }

  static PipelineEntry read(Fields heter) {
    List<Integer> replicas = heter.each("stages", stage -> stage.count("replicas", Limit.TRAINERS));
    Limit.PIPELINE_PROCESSES.require(
        replicas.stream().mapToLong(Integer::longValue).sum(), heter.file());
    Fields costs = heter.object("costs");
    return new PipelineEntry(
        heter.flag("auto_place"),
        heter.count("microbatches"),
        new HeterSpec.Costs(
            Maps.toMap(List.of(Device.Kind.values()), kind -> costs.number(speedKey(kind))),
            costs.number("link_gigabytes_per_second"),
            costs.count("batch_size"),
            costs.count("sequence_length")),
        heter.atLeast(2, "stages", StageEntry::read),
        heter.each("links", link -> Link.read(link, replicas.size())));
  }

  Map<String, Object> json() {
    Map<String, Object> assumptions = new LinkedHashMap<>();
    costs.gflops().forEach((kind, speed) -> assumptions.put(speedKey(kind), speed));
    assumptions.putAll(
        object(
            "link_gigabytes_per_second",
            costs.gigabytesPerSecond(),
            "batch_size",
            costs.batchSize(),
            "sequence_length",
            costs.sequenceLength()));
    return object(
        "auto_place",
        autoPlace,
        "microbatches",
        microbatches,
        "costs",
        assumptions,
        "stages",
        Lists.transform(stages, StageEntry::json),
        "links",
        Lists.transform(links, Link::json));
  }

  private static String speedKey(Device.Kind kind) {
    return kind.label() + "_gflops";
  }
}
