package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.collect.Lists;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.job.json.Fields;

/**
 * All that the launcher changes in a classic job's programs, or sets between steps.
 *
 * @param endpoints what stands for each server's address, in the {@code endpointAttributes}
 * @param folder what stands for a checkpoint's folder, in the {@code pathAttributes}
 */
public record ClassicBindings(
    List<String> endpoints,
    List<String> endpointAttributes,
    String folder,
    List<String> pathAttributes,
    Optional<String> batchShare,
    Optional<String> steps,
    String stepsFile,
    Optional<String> tick,
    List<Fence> fences) {
  /** The counters by which a trainer learns that its gradients have arrived. */
  public record Fence(String sent, String seen) {}

  static ClassicBindings read(Fields bindings) {
    return new ClassicBindings(
        bindings.texts("endpoints"),
        bindings.texts("endpoint_attributes"),
        bindings.text("folder"),
        bindings.texts("path_attributes"),
        bindings.optional("batch_share", Fields::text),
        bindings.optional("steps", Fields::text),
        Manifests.path(bindings, "steps_file"),
        bindings.optional("tick", Fields::text),
        bindings.each("fences", fence -> new Fence(fence.text("sent"), fence.text("seen"))));
  }

  Map<String, Object> json() {
    return object(
        "endpoints",
        endpoints,
        "endpoint_attributes",
        endpointAttributes,
        "folder",
        folder,
        "path_attributes",
        pathAttributes,
        "batch_share",
        batchShare,
        "steps",
        steps,
        "steps_file",
        stepsFile,
        "tick",
        tick,
        "fences",
        Lists.transform(fences, fence -> object("sent", fence.sent(), "seen", fence.seen())));
  }
}
