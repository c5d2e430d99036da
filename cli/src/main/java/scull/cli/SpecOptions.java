package scull.cli;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Level;
import scull.ir.diagnostic.UsageException;
import scull.plan.spec.JobSpec;
import scull.plan.spec.JobSpecChecks;
import scull.plan.spec.Mode;
import scull.plan.spec.RuntimeKind;
import scull.plan.yaml.JobYaml;

/** The options that describe a job. They override job.yaml. */
final class SpecOptions {
  private static final DiagnosticType WRONG_FEEDS =
      DiagnosticType.error(
          "feeds-option",
          "--feeds %s",
          "name each feed once, with commas between, as in --feeds label,user");

  /** The runtimes, as the command line spells them. */
  enum RuntimeName {
    tables(RuntimeKind.TABLES),
    classic(RuntimeKind.CLASSIC);

    private final RuntimeKind kind;

    RuntimeName(RuntimeKind kind) {
      this.kind = kind;
    }
  }

  static final class ModeLabels implements Iterable<String> {
    @Override
    public Iterator<String> iterator() {
      return Arrays.stream(Mode.values()).map(Mode::label).iterator();
    }
  }

  @Option(names = "--config", paramLabel = "job.yaml", description = "The job's settings.")
  private @Nullable Path config;

  @Option(
      names = "--mode",
      paramLabel = "MODE",
      completionCandidates = ModeLabels.class,
      description = "async (the default), sync, half-async or geo.")
  private @Nullable String mode;

  @Option(
      names = "--runtime",
      paramLabel = "RUNTIME",
      description = "tables (the default): Paddle 2.6.2 or 3.0.0. classic: Paddle 1.8.5.")
  private @Nullable RuntimeName runtime;

  @Option(
      names = "--heter",
      description = "Split the program into a pipeline, by its device labels.")
  private boolean heter;

  @Option(
      names = "--auto-place",
      description = "Like --heter, but choose the cuts by estimated cost.")
  private boolean autoPlace;

  @Option(names = "--servers", paramLabel = "N", description = "Default: 2.")
  private @Nullable Integer servers;

  @Option(names = "--trainers", paramLabel = "N", description = "Default: 1.")
  private @Nullable Integer trainers;

  @Option(
      names = "--feeds",
      split = ",",
      paramLabel = "NAME",
      description = "The feeds, in the order of the data's slots.")
  private @Nullable List<String> feeds;

  @Option(names = "--strict", description = "Make an approximate verdict an error.")
  private boolean strict;

  JobSpec spec() {
    JobSpec.Builder spec =
        (config == null ? JobSpec.builder() : JobYaml.read(config)).environment(System.getenv());
    Optional.ofNullable(runtime).ifPresent(name -> spec.runtime(name.kind));
    Optional.ofNullable(mode).map(Mode::parse).ifPresent(spec::mode);
    Optional.ofNullable(servers)
        .ifPresent(count -> spec.servers(count).location(List.of("servers"), "--servers"));
    Optional.ofNullable(trainers)
        .ifPresent(count -> spec.trainers(count).location(List.of("trainers"), "--trainers"));
    Optional.ofNullable(feeds)
        .ifPresent(
            names ->
                spec.feeds(names.stream().map(String::strip).toList())
                    .location(List.of("feeds"), "--feeds"));
    if (heter || autoPlace) {
      spec.splitByDevice(autoPlace);
    }
    JobSpec built = (strict ? spec.strict(true) : spec).build();
    refuseWrongFlags(built);
    return built;
  }

  /** A value that suits no program is wrong usage in a flag, and the job's fault in job.yaml. */
  private void refuseWrongFlags(JobSpec spec) {
    Diagnostics found = new Diagnostics();
    JobSpecChecks.check(spec, found);
    List<Diagnostic> wrong =
        found.all().stream()
            .filter(fault -> fault.level() == Level.ERROR && fault.location().startsWith("--"))
            .toList();
    if (!wrong.isEmpty()) {
      throw new UsageException(wrong);
    }
    if (feeds != null && (feeds.isEmpty() || spec.feeds().contains(""))) {
      throw new UsageException(WRONG_FEEDS.with("lacks a name"));
    }
    Set<String> seen = new HashSet<>();
    for (String name : feeds == null ? List.<String>of() : spec.feeds()) {
      if (!seen.add(name)) {
        throw new UsageException(WRONG_FEEDS.with("lists \"" + name + "\" twice"));
      }
    }
  }
}
