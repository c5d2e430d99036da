package scull.api;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Lists;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.Block;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Level;
import scull.ir.diagnostic.ScullException;
import scull.ir.testing.Fixtures;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.passes.sync.Segment;

final class CustomPassesTest {
  private static final Path CTR = Fixtures.project("testdata/ctr");
  private static final String SYNC = "mode: sync\ntrainers: 2";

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

  private static RolePass editOps(UnaryOperator<List<Op>> edit) {
    return role ->
        role.withMain(
            role.main()
                .withBlocks(
                    Lists.transform(
                        role.main().blocks(),
                        block -> block.withOps(edit.apply(new ArrayList<>(block.ops()))))));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mode: async",
        "mode: sync",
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
    for (RolePass pass :
        List.<RolePass>of(CustomPassesTest::sumTheLoss, CustomPassesTest::fillWithSeven)) {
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
    for (RolePass pass :
        List.<RolePass>of(CustomPassesTest::sumTheLoss, CustomPassesTest::fillWithSeven)) {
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

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
    mode: async               | trade_weights           | 2
    worker: downpour-lite     | send                    | 2
    mode: sync                | distributed_push_sparse | 0
    heter: {auto_place: true} | send                    | 2
    heter: {auto_place: true} | heter_listen_and_serv   | 0
    """)
  void aPassThatDamagesWhatJobJsonDescribesIsBlamed(String config, String type, int copies) {
    RolePass damage =
        editOps(
            ops ->
                ops.stream()
                    .flatMap(
                        op -> Collections.nCopies(op.type().equals(type) ? copies : 1, op).stream())
                    .toList());
    assertThatThrownBy(Scull.model(CTR).configText(config).rolePass(damage)::transpile)
        .hasMessageContaining("error[pass-breaks-job]");
  }

  @Test
  void aPassCannotLeaveAShapeThatRunWouldRefuse() {
    RolePass shrink =
        role ->
            new Role(
                role.name(),
                role.main(),
                eachOp(role.startup(), op -> op.with("shape", Value.longs(List.of(-5L)))));
    assertThatThrownBy(Scull.model(CTR).rolePass(shrink)::transpile)
        .hasMessageContainingAll("error[bad-shape]", "the result of pass custom-1");
  }

  @Test
  void aPassMayReportDiagnostics() {
    RolePass counting =
        new RolePass() {
          @Override
          public Role apply(Role role) {
            return role;
          }

          @Override
          public ImmutableList<Role> apply(ImmutableList<Role> roles, Diagnostics diagnostics) {
            diagnostics.report(
                DiagnosticType.notice("mine", "saw %s", "").with(roles.get(0).name()));
            return roles;
          }
        };
    assertThat(Scull.model(CTR).rolePass(counting).transpile().diagnostics())
        .extracting(Diagnostic::message)
        .contains("saw trainer");
  }

  @Test
  void anOptimizerThatAPassWritesAnewStaysInTheSyncUpdate() {
    RolePass rewrite =
        editOps(
            ops ->
                Lists.transform(
                    ops,
                    op ->
                        op.type().equals("adam")
                            ? new Op(
                                op.type(),
                                op.inputs(),
                                op.outputs(),
                                op.attributes().stream()
                                    .filter(each -> !each.name().equals(Segment.ATTRIBUTE))
                                    .collect(toImmutableList()),
                                op.isTarget(),
                                op.residue())
                            : op));
    assertThat(
            Scull.model(CTR)
                .configText(SYNC)
                .rolePass(rewrite)
                .transpile()
                .roles()
                .get(0)
                .main()
                .allOps())
        .filteredOn(op -> op.type().endsWith("adam"))
        .allMatch(Segment.UPDATE::holds)
        .flatExtracting(op -> op.input("Param"))
        .hasSize(6);
  }

  @Test
  void aSyncUpdateCannotRunBeforeGradientsAreCombined() {
    RolePass early =
        editOps(
            ops ->
                Lists.transform(
                    ops,
                    op ->
                        Segment.UPDATE.holds(op)
                            ? op.with(Segment.ATTRIBUTE, Value.of(Segment.COMPUTE.label()))
                            : op));
    assertThatThrownBy(Scull.model(CTR).configText(SYNC).rolePass(early)::transpile)
        .hasMessageContainingAll("pass-breaks-job", "\"hidden.w\" from its own gradient");
  }

  @Test
  void syncSegmentsCannotBeMixed() {
    RolePass mix =
        editOps(
            ops -> {
              ops.set(0, ops.get(0).with(Segment.ATTRIBUTE, Value.of(Segment.PUSH.label())));
              return ops;
            });
    assertThatThrownBy(Scull.model(CTR).configText(SYNC).rolePass(mix)::transpile)
        .hasMessageContainingAll("pass-breaks-job", "follows one of the push segment");
  }

  @Test
  void aModelPassIsHeldToTheUpdateEvenWhereNoOpIsMarkedAsBackward() {
    Program unmarked =
        eachOp(
            Scull.read(CTR.resolve("main.pb")),
            op -> op.role().isBackward() ? op.withRole(OpRole.FORWARD) : op);
    RolePass forgetful =
        editOps(
            ops ->
                Lists.transform(
                    ops, op -> op.type().equals("adam") ? op.with("beta1", Value.of(0.5f)) : op));
    assertThatThrownBy(
            Scull.model(unmarked, Scull.read(CTR.resolve("startup.pb")))
                    .modelPass(forgetful)
                    .strict()
                ::transpile)
        .hasMessageContainingAll("pass-changes-model", "beta1");
  }
}
