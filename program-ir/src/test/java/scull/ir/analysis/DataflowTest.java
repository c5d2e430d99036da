package scull.ir.analysis;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.ir.analysis.Dataflow.Hazard.READ_AFTER_WRITE;
import static scull.ir.analysis.Dataflow.Hazard.WRITE_AFTER_READ;
import static scull.ir.analysis.Dataflow.Hazard.WRITE_AFTER_WRITE;

import java.util.List;
import org.junit.jupiter.api.Test;
import scull.ir.analysis.Dataflow.Definition;
import scull.ir.analysis.Dataflow.Dependency;
import scull.ir.testing.Sketch;

final class DataflowTest {
  private static final String REWRITTEN =
      """
      a = relu(X: x)
      b = tanh(X: a)
      a = scale(X: a)
      c = tanh(X: a)
      """;

  @Test
  void eachWriteStartsAVersion() {
    Dataflow flow = flow(REWRITTEN);
    assertThat(flow.before(0, "a")).isEqualTo(new Definition("a", Dataflow.ENTRY));
    assertThat(flow.before(2, "a")).isEqualTo(new Definition("a", 0));
    assertThat(flow.atExit("a")).isEqualTo(new Definition("a", 2));
    assertThat(flow.readers(new Definition("a", Dataflow.ENTRY))).isEmpty();
    assertThat(flow.readers(new Definition("a", 0))).containsExactly(1, 2);
    assertThat(flow.readers(new Definition("a", 2))).containsExactly(3);
  }

  @Test
  void findsTheThreeHazards() {
    Dataflow flow = flow(REWRITTEN);
    assertThat(flow.dependencies(0)).isEmpty();
    assertThat(flow.dependencies(2))
        .containsExactlyInAnyOrder(
            new Dependency(0, READ_AFTER_WRITE, "a"),
            new Dependency(0, WRITE_AFTER_WRITE, "a"),
            new Dependency(1, WRITE_AFTER_READ, "a"));
    assertThat(flow.dependencies(3)).containsExactly(new Dependency(2, READ_AFTER_WRITE, "a"));
  }

  @Test
  void seesThroughNestedBlocksButNotTheirOwnVariables() {
    Dataflow flow =
        flow(
            """
        block 0 {
          var own: float32[1]
          while(Condition: c) {sub_block: block 1}
        }
        block 1 parent 0 {
          var own: float32[1]
          own = relu(X: x)
          conditional_block() {sub_block: block 2}
        }
        block 2 parent 1 {
          y = elementwise_add(X: own, Y: z)
        }
        """);
    assertThat(flow.reads(0)).containsExactlyInAnyOrder("c", "x", "z");
    assertThat(flow.writes(0)).containsExactly("y");
  }

  @Test
  void aGradientBlockSharesTheVariablesOfItsForwardBlock() {
    Dataflow flow =
        flow(
            """
        block 0 {
          while() {sub_block: block 1}
          while_grad() {sub_block: block 2}
        }
        block 1 parent 0 {
          var own: float32[1]
          own = relu(X: x)
        }
        block 2 parent 0 forward 1 {
          d = relu_grad(X: own, Y: e)
        }
        """);
    assertThat(flow.reads(1)).containsExactly("e");
    assertThat(flow.scopes().declaringBlock(2, "own")).isEqualTo(1);
  }

  @Test
  void attributesAndPushedGradientsAreReadButEmptyArgumentsAreNot() {
    Dataflow flow =
        flow(
            """
        a = tile(X: [x, @EMPTY@]) {repeat_times: [var n, var m], axis: var k}
        Outputs: g = distributed_push_sparse(Ids: i)
        """);
    assertThat(flow.reads(0)).containsExactly("x", "n", "m", "k");
    assertThat(flow.reads(1)).containsExactly("i", "g");
  }

  @Test
  void onlyAnOpaqueOpNeedsTheValueThatItOverwrites() {
    Dataflow flow =
        flow(
            """
        a = relu(X: x)
        b = relu(X: x)
        a = tanh(X: x)
        b = mystery(X: x)
        """);
    assertThat(flow.withSources(flow.lastWriters(List.of("a", "b"))).stream())
        .containsExactly(1, 2, 3);
  }

  private static Dataflow flow(String text) {
    return Dataflow.of(Sketch.of(text).main());
  }
}
