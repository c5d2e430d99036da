package scull.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.Block;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Level;
import scull.ir.diagnostic.ScullException;
import scull.ir.testing.Fixtures;
import scull.job.json.Json;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.Verdict;
import scull.plan.spec.Mode;

final class ScullTest {
  private static final Path CTR = Fixtures.project("testdata/ctr");

  @TempDir Path folder;

  /** Puts an op that nothing reads before all others, which moves every binding site. */
  private record AddSpare() implements RolePass {
    @Override
    public Role apply(Role role) {
      // A later stage's block 0 holds only its listener.
      int index = role.name().equals("stage-1") ? 1 : 0;
      List<Block> blocks = new ArrayList<>(role.main().blocks());
      Block block = blocks.get(index);
      Op spare =
          Op.of("fill_constant")
              .withOutput("Out", "spare")
              .with("shape", Value.longs(List.of(1L)))
              .with("dtype", Value.of(DataType.FLOAT32.code()))
              .with("value", Value.of(1f));
      List<Op> ops = new ArrayList<>(block.ops());
      ops.add(0, spare);
      List<Var> vars = new ArrayList<>(block.vars());
      vars.add(Var.of("spare", TensorType.of(DataType.FLOAT32, 1)));
      blocks.set(index, block.withVars(vars).withOps(ops));
      return role.withMain(role.main().withBlocks(blocks));
    }
  }

  private static Program eachOp(Program program, UnaryOperator<Op> change) {
    return program.withBlocks(
        program.blocks().stream()
            .map(block -> block.withOps(block.ops().stream().map(change).toList()))
            .toList());
  }

  private static Role sumTheLoss(Role role) {
    return role.withMain(
        eachOp(
            role.main(),
            op ->
                op.type().equals("reduce_mean")
                    ? new Op(
                        "reduce_sum",
                        op.inputs(),
                        op.outputs(),
                        op.attributes(),
                        op.isTarget(),
                        op.residue())
                    : op));
  }

  private static Role fillWithSeven(Role role) {
    return new Role(
        role.name(),
        role.main(),
        eachOp(
            role.startup(),
            op -> op.type().equals("fill_constant") ? op.with("value", Value.of(7f)) : op));
  }

  @Test
  void settersOverrideTheConfigInAnyOrder() {
    CheckedJob job =
        Scull.model(CTR)
            .trainers(3)
            .configText("trainers: 2\nservers: 5")
            .mode(Mode.SYNC)
            .transpile();
    job.write(folder.resolve("job"));
    assertThat(Json.read(folder.resolve("job/job.json")))
        .containsEntry("trainers", "3")
        .containsEntry("servers", "5")
        .containsEntry("mode", "sync");
    assertThat(job.verdicts()).extracting(Verdict::parameter).contains("id_emb", "output.w");
    assertThat(job.diagnostics()).extracting(Diagnostic::code).contains("approximate");
  }

  @Test
  void checkRefusesAJobThatWasChangedOnDisk() {
    CheckedJob job = Scull.model(CTR).transpile();
    job.write(folder);
    assertThat(Scull.check(folder)).noneMatch(found -> found.level() == Level.ERROR);
    Scull.write(sumTheLoss(job.roles().get(0)).main(), folder.resolve("trainer/main.pb"));
    assertThatThrownBy(() -> Scull.check(folder)).hasMessageContaining("check-different");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mode: async",
        "mode: geo",
        "heter: {auto_place: true}",
        "heter: true",
        "runtime: classic"
      })
  void aRolePassReachesEveryRoleOfTheWrittenJob(String config) {
    CheckedJob job = Scull.model(CTR).configText(config).rolePass(new AddSpare()).transpile();
    job.write(folder);
    assertThat(job.roles())
        .allSatisfy(
            role ->
                assertThat(Scull.read(folder.resolve(role.name() + "/main.pb")).allOps())
                    .anyMatch(op -> op.outputNames().contains("spare")));
    assertThat(Scull.check(folder)).noneMatch(found -> found.level() == Level.ERROR);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mode: async",
        "mode: sync",
        "mode: geo",
        "heter: {auto_place: true}",
        "runtime: classic"
      })
  void aRolePassThatChangesTheMeaningIsRefused(String config) {
    for (RolePass pass : List.<RolePass>of(ScullTest::sumTheLoss, ScullTest::fillWithSeven)) {
      assertThatThrownBy(Scull.model(CTR).configText(config).rolePass(pass)::transpile)
          .isInstanceOf(ScullException.class)
          .hasMessageContainingAll("error[pass-breaks-job]", "custom-1", "error[check-");
    }
  }

  @Test
  void aModelPassThatKeepsTheMeaningPassesInSilence() {
    CheckedJob job = Scull.model(CTR).modelPass(new AddSpare()).transpile();
    assertThat(job.diagnostics()).extracting(Diagnostic::code).doesNotContain("pass-changes-model");
    job.write(folder);
    assertThat(Scull.read(folder.resolve("input/main.pb")).root().vars())
        .extracting(Var::name)
        .contains("spare");
  }

  @Test
  void aModelPassThatChangesTheMeaningIsToldOf() {
    for (RolePass pass : List.<RolePass>of(ScullTest::sumTheLoss, ScullTest::fillWithSeven)) {
      Transpilation changed = Scull.model(CTR).modelPass(new AddSpare()).modelPass(pass);
      assertThat(changed.transpile().diagnostics())
          .extracting(Diagnostic::render)
          .anyMatch(
              text ->
                  text.startsWith("warning[pass-changes-model]")
                      && text.contains("add-spare, custom-2"));
      assertThatThrownBy(changed.strict()::transpile)
          .hasMessageContaining("error[pass-changes-model]");
    }
  }

  @Test
  void aPassThatLeavesAProgramIllFormedIsNamed() {
    RolePass forget =
        role -> role.withMain(role.main().withRoot(role.main().root().withVars(List.of())));
    assertThatThrownBy(Scull.model(CTR).rolePass(forget)::transpile)
        .hasMessageContainingAll("broken-pass", "custom-1");
    assertThatThrownBy(Scull.model(CTR).modelPass(forget)::transpile)
        .hasMessageContainingAll("broken-pass", "custom-1");
  }

  @Test
  void aPassCannotMoveARolesFolder() {
    CheckedJob job =
        Scull.model(CTR)
            .rolePass(role -> new Role("../out", role.main(), role.startup()))
            .transpile();
    assertThat(job.roles()).extracting(Role::name).containsExactly("trainer");
  }
}
