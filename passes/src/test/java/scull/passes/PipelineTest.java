package scull.passes;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.testing.Sketch;
import scull.passes.prune.PruneVars;

final class PipelineTest {
  private static final Sketch SKETCH = Sketch.of("a = relu(X: x)\nb = mul(X: a, Y: w)");
  private static final Role ROLE = new Role("trainer", SKETCH.main(), SKETCH.startup());

  private record Break(UnaryOperator<Role> damage) implements RolePass {
    @Override
    public Role apply(Role role) {
      return damage.apply(role);
    }
  }

  @Test
  void blamesThePassThatRemovesAWriter() {
    assertBlamed(
        role -> withRoot(role, root -> root.withOps(root.ops().subList(1, 2))),
        "\"a\" is read before");
  }

  @Test
  void blamesThePassThatRemovesADeclaration() {
    assertBlamed(
        role -> withRoot(role, root -> root.withVars(root.vars().subList(1, 4))),
        "\"x\" is used but never declared");
  }

  @Test
  void blamesThePassThatRemovesAnInitializer() {
    assertBlamed(
        role -> new Role(role.name(), role.main(), Program.empty()), "\"w\" is read before");
  }

  @Test
  void blamesThePassThatBreaksABlockReference() {
    assertBlamed(
        role ->
            withRoot(
                role,
                root ->
                    root.withOps(List.of(Op.of("while").with("sub_block", new Value.BlockRef(3))))),
        "runs block 3");
  }

  @Test
  void doesNotBlameAPassForWhatTheInputLeavesUnset() {
    Role unset = new Role("trainer", SKETCH.main(), Program.empty());
    Pass rename = new Break(role -> new Role("renamed", role.main(), role.startup()));
    assertThat(
            new Pipeline(ImmutableList.of(rename))
                .run(ImmutableList.of(unset), new Diagnostics(), Pipeline.Observer.NONE))
        .map(Role::name)
        .containsExactly("renamed");
  }

  private static void assertBlamed(UnaryOperator<Role> damage, String fault) {
    List<String> ran = new ArrayList<>();
    Pass harmless = new PruneVars(ImmutableSet.of());
    Pipeline pipeline = new Pipeline(ImmutableList.of(harmless, new Break(damage), harmless));
    assertThatThrownBy(
            () ->
                pipeline.run(
                    ImmutableList.of(ROLE),
                    new Diagnostics(),
                    (pass, roles, time) -> ran.add(pass.name())))
        .isInstanceOf(ScullException.class)
        .hasMessageContainingAll("after pass break, role trainer", fault);
    assertThat(ran).containsExactly("prune-vars", "break");
  }

  private static Role withRoot(Role role, UnaryOperator<Block> change) {
    return role.withMain(role.main().withRoot(change.apply(role.main().root())));
  }
}
