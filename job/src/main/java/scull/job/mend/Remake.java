package scull.job.mend;

import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableMultiset;
import com.google.common.collect.Multiset;
import com.google.common.collect.Multisets;
import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.analysis.Admission;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.op.OverTrainers;
import scull.ir.op.RpcOps;
import scull.job.Job;
import scull.job.Transpiler;
import scull.job.manifest.JobManifest;
import scull.job.manifest.Manifests;
import scull.job.manifest.ModelEntry;
import scull.job.manifest.StoredJob;
import scull.job.runtime.CustomPasses;
import scull.passes.Role;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;

/** A stored job, transpiled anew from its input and with its settings. */
final class Remake {
  private static final DiagnosticType OTHER_LAYOUT =
      DiagnosticType.error("unmended-job", "its %s would change", "");

  private final StoredJob stored;
  private final List<Source> sources;
  private final JobSpec.Builder settings;
  private final String prefix;

  /** The programs of the stored roles and of the input, by their paths. */
  private final Map<String, Program> programs = new HashMap<>();

  private Job plain;

  /**
   * @throws ScullException if this Scull refuses the model, or cannot give it the same tables
   */
  Remake(StoredJob stored) {
    this.stored = stored;
    this.sources =
        IntStream.range(0, stored.manifest().models().size())
            .mapToObj(index -> source(stored, index))
            .toList();
    Diagnostics damage = new Diagnostics();
    for (Source source : sources) {
      Admission.check(source.main()).forEach(damage::report);
      Admission.check(source.startup()).forEach(damage::report);
    }
    damage.throwIfErrors();
    this.settings = StoredSettings.of(stored, sources);
    this.plain = Transpiler.transpile(sources, settings.build(), new Diagnostics());
    this.prefix = plain.plan().names().prefix();
    List<String> kept = prunedNow();
    if (!kept.isEmpty()) {
      plain = Transpiler.transpile(sources, settings.keep(kept).build(), new Diagnostics());
    }
    requireSameLayout(plain());
  }

  private static Source source(StoredJob job, int index) {
    ModelEntry model = job.manifest().models().get(index);
    Source input = job.source(index);
    return new Source(
        input.name(),
        input.main(),
        input.startup(),
        model.loss(),
        model.feedsOrdered() ? input.feeds() : ImmutableList.of(),
        input.fetches(),
        input.scheduler());
  }

  /** Without what custom passes did. */
  StoredJob plain() {
    return asStored(plain);
  }

  /** The types of the ops that Scull adds today, and of which a stored role has fewer. */
  Set<String> lackingOps() {
    Set<String> lacking = new LinkedHashSet<>();
    for (Role role : plain.roles()) {
      Multisets.difference(ownOps(role.main()), ownOps(stored(role).main())).forEach(lacking::add);
    }
    return lacking;
  }

  /** With what custom passes did, if the job then passes its check. */
  Job edited() {
    Map<String, List<CustomEdits>> edits = edits(plain);
    if (types(edits).isEmpty()) {
      return plain;
    }
    CustomPasses again =
        CustomPasses.NONE.then(
            role -> {
              List<CustomEdits> own = requireNonNull(edits.get(role.name()));
              return new Role(
                  role.name(), own.get(0).applyTo(role.main()), own.get(1).applyTo(role.startup()));
            });
    try {
      return Transpiler.transpile(sources, settings.build(), again, new Diagnostics());
    } catch (ScullException unsound) {
      return plain;
    }
  }

  /** The types of the ops that custom passes added or changed, and that this job lacks. */
  Set<String> lostIn(Job job) {
    return types(edits(job));
  }

  /** A worker's description stays as it was, since Scull cannot read all its settings back. */
  StoredJob asStored(Job job) {
    Map<String, ByteString> files = new HashMap<>(job.files());
    JobManifest manifest =
        Manifests.job(stored.folder(), requireNonNull(files.get(Manifests.JOB_FILE)).toByteArray());
    if (manifest instanceof JobManifest.Tables tables
        && tables.pipeline().isEmpty()
        && !stored.isMode(Mode.GEO)) {
      tables.roles().stream()
          .map(role -> role.folder() + "/trainer.pbtxt")
          .forEach(path -> files.put(path, stored.bytes(path)));
    }
    return new StoredJob(stored.folder(), manifest, ImmutableMap.copyOf(files));
  }

  /** What a keep list or model.json asked for shows only in that the stored job computes it. */
  private List<String> prunedNow() {
    Set<String> wanted = new LinkedHashSet<>();
    plain.roles().forEach(role -> wanted.addAll(written(stored(role).main())));
    wanted.retainAll(
        sources.stream()
            .flatMap(source -> written(source.main()).stream())
            .collect(toImmutableSet()));
    plain.roles().forEach(role -> wanted.removeAll(written(role.main())));
    return List.copyOf(wanted);
  }

  private static Set<String> written(Program program) {
    return program
        .allOps()
        .filter(op -> !RpcOps.isRemote(op))
        .flatMap(op -> op.outputNames().stream())
        .collect(toImmutableSet());
  }

  private Multiset<String> ownOps(Program program) {
    return program
        .allOps()
        .filter(
            op ->
                OverTrainers.of(op).isPresent()
                    || op.attribute(OverTrainers.UNLESS_EMPTY).isPresent()
                    || Stream.concat(op.inputNames().stream(), op.outputNames().stream())
                        .anyMatch(name -> name.startsWith(prefix)))
        .map(Op::type)
        .collect(ImmutableMultiset.toImmutableMultiset());
  }

  /** By role, those of its main and of its startup program. */
  private Map<String, List<CustomEdits>> edits(Job today) {
    List<Program> inputs = new ArrayList<>();
    sources.forEach(source -> inputs.addAll(List.of(source.main(), source.startup())));
    if (stored.manifest() instanceof JobManifest.Classic) {
      inputs.addAll(List.of(program("lowered/main.pb"), program("lowered/startup.pb")));
    }
    Map<String, List<CustomEdits>> edits = new LinkedHashMap<>();
    for (Role role : today.roles()) {
      Role old = stored(role);
      edits.put(
          role.name(),
          List.of(
              CustomEdits.between(old.main(), role.main(), inputs, prefix),
              CustomEdits.between(old.startup(), role.startup(), inputs, prefix)));
    }
    return edits;
  }

  private static Set<String> types(Map<String, List<CustomEdits>> edits) {
    return edits.values().stream()
        .flatMap(List::stream)
        .flatMap(CustomEdits::types)
        .collect(toImmutableSet());
  }

  private Role stored(Role role) {
    return new Role(
        role.name(), program(role.name() + "/main.pb"), program(role.name() + "/startup.pb"));
  }

  private Program program(String path) {
    return programs.computeIfAbsent(path, stored::program);
  }

  /** Checkpoints and the scripts of a cluster rely on these. */
  private void requireSameLayout(StoredJob today) {
    if (stored.manifest() instanceof JobManifest.Tables old
        && today.manifest() instanceof JobManifest.Tables now) {
      requireSame("sparse tables", old.sparse(), now.sparse());
      requireSame("dense tables", old.dense(), now.dense());
      requireSame(
          "admission or eviction", StoredTables.scorings(stored), StoredTables.scorings(today));
      requireSame("stages", stages(old), stages(now));
    } else if (stored.manifest() instanceof JobManifest.Classic old
        && today.manifest() instanceof JobManifest.Classic now) {
      requireSame("remote tables", old.remoteTables(), now.remoteTables());
    }
  }

  private static List<List<Object>> stages(JobManifest.Tables job) {
    return job.pipeline().stream()
        .flatMap(pipeline -> pipeline.stages().stream())
        .map(stage -> List.<Object>of(stage.device(), stage.runsOn(), stage.replicas()))
        .toList();
  }

  private static void requireSame(String what, Object old, Object now) {
    if (!old.equals(now)) {
      throw new ScullException(OTHER_LAYOUT.with(what));
    }
  }
}
