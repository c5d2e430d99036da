package scull.job.tables;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.protobuf.ByteString;
import java.util.List;
import java.util.Optional;
import scull.ir.diagnostic.Diagnostics;
import scull.job.runtime.CustomPasses;
import scull.job.worker.TrainerDescriptions;
import scull.passes.Role;
import scull.plan.Plan;

/** A job on the tables runtime: its trainers, and the files that the launcher reads. */
public record TablesJob(ImmutableList<Role> roles, ImmutableMap<String, ByteString> files) {
  public static TablesJob of(Plan plan, Diagnostics diagnostics) {
    return of(plan, CustomPasses.NONE, diagnostics);
  }

  static TablesJob of(Plan plan, CustomPasses custom, Diagnostics diagnostics) {
    List<Trainer> trainers =
        plan.programs().stream().map(program -> Trainer.of(program, custom, diagnostics)).toList();
    TablesFolder folder = new TablesFolder(plan, trainers, plan.spec().trainers());
    for (Trainer trainer : trainers) {
      folder.addDescription(
          trainer.role(), TrainerDescriptions.forJob(plan.spec(), trainer.facts(), diagnostics));
    }
    return new TablesJob(
        trainers.stream().map(Trainer::role).collect(toImmutableList()),
        folder.finish(Optional.empty(), diagnostics));
  }
}
