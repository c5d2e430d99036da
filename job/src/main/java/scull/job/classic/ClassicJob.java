package scull.job.classic;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Sets;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import scull.ir.Program;
import scull.ir.analysis.WellFormedness;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;
import scull.ir.op.RemoteOps;
import scull.job.manifest.Manifests;
import scull.job.runtime.CustomPasses;
import scull.job.runtime.JobRuntime;
import scull.job.runtime.Traffic;
import scull.job.tables.JobPaths;
import scull.job.tables.TrainerPasses;
import scull.passes.Role;
import scull.passes.classic.CheckpointPrograms;
import scull.passes.classic.CommunicatorPrograms;
import scull.passes.classic.LocalTraining;
import scull.passes.classic.Rpc;
import scull.passes.classic.ServerPrograms;
import scull.passes.classic.TrainerPrograms;
import scull.passes.classic.lower.Lowering;
import scull.plan.classic.ClassicPlan;
import scull.plan.model.Model;
import scull.serialization.program.ProgramFiles;

/** Writes the files of a classic job. Every program but the input is lowered, as the last step. */
final class ClassicJob {
  static final DiagnosticType BROKEN =
      DiagnosticType.error(
          "broken-pass", "%s is not well formed: %s", "please report this, with the program");

  private final ClassicPlan plan;
  private final CustomPasses custom;
  private final Diagnostics diagnostics;
  private final Map<String, ByteString> files = new LinkedHashMap<>();

  ClassicJob(ClassicPlan plan, CustomPasses custom, Diagnostics diagnostics) {
    this.custom = custom;
    this.plan = plan;
    this.diagnostics = diagnostics;
  }

  JobRuntime.Rewritten write() {
    Model model = plan.program().model();
    files.put("input/main.pb", ProgramFiles.toByteString(model.source().main()));
    files.put("input/startup.pb", ProgramFiles.toByteString(model.source().startup()));
    // First, so that a refusal names the user's op, and does so once.
    add(new Role("lowered", plan.main(), plan.startup()));
    add(LocalTraining.reference(plan));

    List<Role> roles = new ArrayList<>();
    for (int rank = 0; rank < plan.spec().trainers(); rank++) {
      roles.add(addTrainer(new TrainerPrograms(plan, rank)));
    }
    for (int server = 0; server < plan.spec().servers(); server++) {
      Role role = add(custom.apply(ServerPrograms.of(plan, server), diagnostics));
      add(role.name() + "/load.pb", CheckpointPrograms.loadOnServer(plan, server));
      roles.add(role);
    }
    Set<String> listed = Sets.union(files.keySet(), JobPaths.givenValues(plan.plan()).keySet());
    files.put(Manifests.JOB_FILE, Manifests.encode(ClassicManifest.of(plan, listed)));
    return new JobRuntime.Rewritten(
        ImmutableList.copyOf(roles), ImmutableMap.copyOf(files), traffic(roles.subList(0, 1)));
  }

  private Role addTrainer(TrainerPrograms trainer) {
    Role role = add(custom.apply(trainer.role(), diagnostics));
    String folder = role.name() + "/";
    add(folder + "load.pb", CheckpointPrograms.loadOnTrainer(plan));
    if (plan.isGeo()) {
      add(folder + "exchange.pb", trainer.geoExchange());
    } else if (plan.isSync() && plan.spec().trainers() > 1) {
      add(folder + "idle.pb", trainer.idle());
    }
    if (plan.communicates()) {
      CommunicatorPrograms programs = new CommunicatorPrograms(plan, trainer.rank());
      add(folder + "communicator.pb", programs.routes());
      add(folder + "fence.pb", programs.fence());
      add(folder + "echo.pb", programs.echo());
    }
    if (trainer.rank() == 0) {
      add(
          folder + "eval.pb",
          trainer.evaluation(TrainerPasses.evaluated(plan.program().model(), plan.spec())));
      add(folder + "refresh.pb", trainer.refresh());
      add(folder + "save.pb", CheckpointPrograms.save(plan));
    }
    return role;
  }

  private Traffic traffic(List<Role> trainer) {
    long pulls = Traffic.count(trainer, RemoteOps.PULL);
    long sends = Traffic.count(trainer, RemoteOps.SEND);
    String description =
        plan.isGeo()
            ? "no traffic, but an exchange follows every "
                + Wording.count(plan.spec().kSteps(), "step")
            : String.format(
                "%s, %s and %s",
                Wording.count(pulls, "pull"),
                Wording.count(sends, "send"),
                Wording.count(Traffic.count(trainer, Rpc.RECV), "recv"));
    return new Traffic(pulls, 0, sends, description);
  }

  @CanIgnoreReturnValue
  private Role add(Role role) {
    return new Role(
        role.name(),
        add(role.name() + "/main.pb", role.main()),
        add(role.name() + "/startup.pb", role.startup()));
  }

  @CanIgnoreReturnValue
  private Program add(String path, Program program) {
    WellFormedness.checkStructure(program)
        .forEach(fault -> diagnostics.report(BROKEN.with(path, fault.message())));
    Program lowered = new Lowering(plan.names().prefix()).apply(program, diagnostics);
    diagnostics.throwIfErrors();
    files.put(path, ProgramFiles.toByteString(lowered));
    return lowered;
  }
}
