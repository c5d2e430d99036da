package scull.plan.yaml;

import com.google.common.collect.ImmutableMap;
import scull.plan.spec.ClassicSpec;
import scull.plan.spec.ClassicSpec.Dispatch;
import scull.plan.spec.JobSpec;
import scull.plan.spec.RuntimeKind;

/** Reads the choice of runtime, and the settings that only the classic one has. */
final class ClassicKeys {
  private static final ImmutableMap<String, RuntimeKind> RUNTIMES =
      ImmutableMap.of("tables", RuntimeKind.TABLES, "classic", RuntimeKind.CLASSIC);
  private static final ImmutableMap<String, Dispatch> DISPATCHES =
      ImmutableMap.of(
          "bytes", Dispatch.BYTES, "round-robin", Dispatch.ROUND_ROBIN, "hash", Dispatch.HASH);

  private ClassicKeys() {}

  static void read(Mapping keys, JobSpec.Builder job) {
    keys.get("runtime").flatMap(runtime -> runtime.choice(RUNTIMES)).ifPresent(job::runtime);
    keys.get("classic").flatMap(Mapping::of).map(ClassicKeys::classic).ifPresent(job::classic);
  }

  private static ClassicSpec classic(Mapping keys) {
    ClassicSpec spec =
        new ClassicSpec(
            keys.get("dispatch")
                .flatMap(dispatch -> dispatch.choice(DISPATCHES))
                .orElse(ClassicSpec.DEFAULTS.dispatch()),
            keys.integer("min_block_size", 1, Integer.MAX_VALUE)
                .orElse(ClassicSpec.DEFAULTS.minBlockSize()));
    keys.reportUnknownKeys();
    return spec;
  }
}
