package scull.train.layer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;
import scull.ir.Var;
import scull.ir.build.ProgramBuilder;
import scull.ir.diagnostic.UsageException;

/** What the builder refuses. launcher/tests/gradients holds values and shapes against Paddle's. */
final class LayersTest {
  private final ProgramBuilder builder = new ProgramBuilder();
  private final Layers nn = new Layers(builder);
  private final String row = nn.floats("row", 4);
  private final String wider = nn.floats("wider", 5);
  private final String cube = nn.floats("cube", 3, 4);
  private final String ids = nn.ids("ids", 3);

  private static void refused(Runnable call, String words) {
    assertThatThrownBy(call::run).isInstanceOf(UsageException.class).hasMessageContaining(words);
  }

  @Test
  void aLayerSharesItsWeightsAndAnotherMayNotTakeItsName() {
    Linear layer = nn.linear("fc", 2);
    layer.apply(row);
    assertThat(builder.type(layer.apply(cube)).shape()).containsExactly(-1L, 3L, 2L);
    assertThat(builder.startup().root().vars())
        .extracting(Var::name)
        .containsExactly("fc.w", "fc.b");
    refused(() -> layer.apply(wider), "fc has weights for inputs of width 4, and got one of 5");
    refused(layer::withoutBias, "already in use");
    refused(() -> nn.linear("fc", 2).apply(row), "\"fc.w\" is already declared");
  }

  @Test
  void aBatchNeverMeetsAnotherAxis() {
    refused(() -> nn.add(row, cube), "cannot line up \"row\", float32[-1, 4] with \"cube\"");
    refused(() -> nn.losses().squaredError(nn.floats("a", 1), nn.floats("b")), "the same shape");
  }

  @Test
  void shapesThatDoNotFitAreShown() {
    refused(() -> nn.multiply(row, wider), "float32[-1, 5]");
    refused(() -> nn.concat(row, cube), "cannot join");
    refused(() -> nn.stack(row, wider), "cannot join");
    refused(() -> nn.matmul(cube, cube), "cannot multiply");
    refused(() -> nn.reshape(cube, 5, 2), "the shape [5, 2]");
    refused(() -> nn.slice(row, 1, 2, 5), "cannot take 2 to 5");
    refused(() -> nn.transpose(cube, 0, 1, 1), "list each axis once");
    refused(() -> nn.sum(row, 2), "has no axis 2");
    refused(() -> nn.pool(row, Pool.SUM), "takes 3 axes or more");
    refused(() -> nn.relu(ids), "takes float32");
    refused(() -> nn.relu("roe"), "did you mean \"row\"?");
    refused(() -> nn.embedding("emb", 9, 2).apply(row), "takes int64 ids");
    refused(() -> nn.linear("fc", 2).apply(nn.floats("open", -1)), "must know the last extent");
    refused(() -> nn.attention("heads", 5, 2), "a width of 5 among 2 heads");
    refused(() -> nn.attention("masked", 4, 2).apply(cube, cube, row), "cannot mask");
    refused(() -> nn.losses().crossEntropy(row, ids), "one int64 class");
  }
}
