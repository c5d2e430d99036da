package scull.train;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.UsageException;
import scull.ir.testing.Sketch;

final class OptimizerTest {
  private static final Sketch MODEL =
      Sketch.of(
          """
          var loss: float32[1]
          a = lookup_table(Ids: i, W: emb) {is_sparse: true}
          b = mul(X: a, Y: w)
          c = mul(X: b, Y: w2)
          loss = mean(X: c)
          """);

  private static TrainingStep derive(Optimizer optimizer) {
    return TrainingStep.derive(MODEL.main(), MODEL.startup(), "loss", optimizer);
  }

  private static Op update(TrainingStep step, String parameter) {
    return step.main()
        .allOps()
        .filter(op -> op.input("Param").contains(parameter))
        .findFirst()
        .orElseThrow();
  }

  @Test
  void aGroupInheritsWhatIsSetAfterIt() {
    TrainingStep step =
        derive(
            Optimizer.adam(0.1)
                .group(List.of("w"), group -> group.with(Hyper.BETA1, 0.5))
                .with(Hyper.BETA2, 0.75));
    assertThat(update(step, "w").number("beta1", 0)).isEqualTo(0.5);
    assertThat(update(step, "w").number("beta2", 0)).isEqualTo(0.75);
    assertThat(update(step, "w2").number("beta1", 0)).isEqualTo(0.9);
  }

  @Test
  void ratesAreNumberedAsTheyAreStatedAndKeepTheirSchedules() {
    Schedule halving = new Schedule.Formula("0.5 ** step");
    TrainingStep step =
        derive(Optimizer.sgd(0.1).group(List.of("emb"), group -> group.schedule(halving)));
    assertThat(update(step, "w").input("LearningRate")).containsExactly("learning_rate_0");
    assertThat(update(step, "emb").input("LearningRate")).containsExactly("learning_rate_1");
    assertThat(step.schedules()).isEqualTo(Map.of("learning_rate_1", halving));
  }

  @Test
  void adamWGetsAWholeGradientAndIsNeverLazy() {
    Dataflow flow = Dataflow.of(derive(Optimizer.adamW(0.1)).main());
    assertThat(flow.var("emb@GRAD").orElseThrow().isSparse()).isFalse();
    assertThatThrownBy(() -> derive(Optimizer.adamW(0.1).with(Hyper.LAZY_MODE, true)))
        .hasMessageContaining("no lazy AdamW for the sparse rows of emb");
  }

  @Test
  void namesEveryParameterThatIsListedWrongly() {
    Optimizer optimizer =
        Optimizer.sgd(0.1)
            .only(List.of("w", "emv"))
            .group(List.of("w"), group -> group)
            .group(List.of("w", "w2"), group -> group);
    assertThatThrownBy(() -> derive(optimizer))
        .hasMessageContaining("\"emv\", which is no parameter of the model")
        .hasMessageContaining("did you mean \"emb\"?")
        .hasMessageContaining("\"w\", in two groups")
        .hasMessageContaining("\"w2\", in a group, but not in the list");
  }

  @Test
  void refusesAProgramThatTrainsAlready() {
    TrainingStep step = derive(Optimizer.sgd(0.1));
    assertThatThrownBy(
            () -> TrainingStep.derive(step.main(), step.startup(), "loss", Optimizer.sgd(1)))
        .hasMessageContaining("optimizer-twice");
  }

  @Test
  void refusesValuesOutOfRangeAtTheCall() {
    Schedule uneven = new Schedule.Piecewise(ImmutableList.of(5L), ImmutableList.of(0.1));
    List<Runnable> calls =
        List.of(
            () -> Optimizer.sgd(-1),
            () -> Optimizer.sgd(Double.NaN),
            () -> Optimizer.adam(0.1).with(Hyper.BETA1, 1),
            () -> Optimizer.sgd(0.1).with(Hyper.BETA1, 0.5),
            () -> Optimizer.sgd(0.1).schedule(uneven),
            () -> Clip.value(1, -1),
            () -> Clip.norm(0),
            () -> Decay.l1(-1));
    calls.forEach(call -> assertThatThrownBy(call::run).isInstanceOf(UsageException.class));
  }
}
