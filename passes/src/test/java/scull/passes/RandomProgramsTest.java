package scull.passes;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.passes.PassAssert.assertThatPass;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.EdgeCasesMode;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.PropertyDefaults;
import net.jqwik.api.ShrinkingMode;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.op.RemoteOps;
import scull.ir.testing.RandomSketch;
import scull.ir.testing.Sketch;
import scull.ir.text.TextForm;
import scull.passes.lookup.FuseLookups;
import scull.passes.prune.PruneDeadOps;

@PropertyDefaults(tries = 300, shrinking = ShrinkingMode.OFF, edgeCases = EdgeCasesMode.NONE)
final class RandomProgramsTest {
  private static final PassAssert FUSION = assertThatPass(FuseLookups::new);
  private static final PassAssert PRUNING =
      assertThatPass(plan -> new PruneDeadOps(ImmutableSet.of("loss")));

  @Property(seed = "1")
  void fusionKeepsEveryValue(@ForAll long seed) {
    Sketch sketch = new RandomSketch(seed, 3, true).forward();
    Program fused = FUSION.rewrites(sketch).role().main();
    SymbolicRun before = new SymbolicRun(sketch.main());
    SymbolicRun after = new SymbolicRun(fused);
    assertThat(fused.allOps()).noneMatch(op -> op.type().startsWith("lookup_table"));
    assertThat(after.values()).isEqualTo(before.values());
    assertThat(after.effects()).containsExactlyInAnyOrderElementsOf(before.effects());
  }

  @Property(seed = "2")
  void pruningKeepsTheLossStateAndEffects(@ForAll long seed) {
    Sketch sketch = new RandomSketch(seed, 3, true).forward();
    assertThat(observed(PRUNING.rewrites(sketch).role().main())).isEqualTo(observed(sketch.main()));
  }

  @Property(seed = "3", tries = 100)
  void pruningLeavesNoPureOpThatMakesNoDifference(@ForAll long seed) {
    Program pruned = PRUNING.rewrites(new RandomSketch(seed, 3, true).forward()).role().main();
    List<Op> all = pruned.root().ops();
    // Numbering the ops tells apart two that compute the same value.
    List<Op> numbered =
        IntStream.range(0, all.size())
            .mapToObj(i -> all.get(i).withInput("Position", "op" + i).withInput("W", "table" + i))
            .toList();
    List<Object> whole = observed(pruned.withRoot(pruned.root().withOps(numbered)));
    for (int index = 0; index < all.size(); index++) {
      List<Op> fewer = new ArrayList<>(numbered);
      Op removed = fewer.remove(index);
      if (removed.subBlocks().isEmpty()) {
        assertThat(observed(pruned.withRoot(pruned.root().withOps(fewer))))
            .as(TextForm.print(removed))
            .isNotEqualTo(whole);
      }
    }
  }

  @Property(seed = "4")
  void oneTableGetsTheFewestPulls(@ForAll long seed) {
    Sketch sketch = new RandomSketch(seed, 1, false).forward();
    assertThat(FUSION.rewrites(sketch).ops(RemoteOps.PULL))
        .hasSize(longestChainOfLookups(sketch.main()));
  }

  private static List<Object> observed(Program program) {
    SymbolicRun run = new SymbolicRun(program);
    return List.of(run.value("loss"), run.value("state"), run.effects());
  }

  /** No two lookups of a chain of conflicting ops can share a pull. */
  private static int longestChainOfLookups(Program program) {
    List<Op> ops = program.root().ops();
    int[] chain = new int[ops.size()];
    for (int late = 0; late < ops.size(); late++) {
      for (int early = 0; early < late; early++) {
        if (touchesResult(program, ops.get(early), ops.get(late))
            || touchesResult(program, ops.get(late), ops.get(early))) {
          chain[late] = Math.max(chain[late], chain[early]);
        }
      }
      chain[late] += ops.get(late).type().equals("lookup_table") ? 1 : 0;
    }
    return Arrays.stream(chain).max().orElseThrow();
  }

  private static boolean touchesResult(Program program, Op writer, Op other) {
    return withBody(program, writer)
        .flatMap(op -> op.outputNames().stream())
        .anyMatch(
            name ->
                withBody(program, other)
                    .anyMatch(
                        op -> op.inputNames().contains(name) || op.outputNames().contains(name)));
  }

  private static Stream<Op> withBody(Program program, Op op) {
    return Stream.concat(
        Stream.of(op),
        op.subBlocks().stream().flatMap(block -> program.blocks().get(block).ops().stream()));
  }
}
