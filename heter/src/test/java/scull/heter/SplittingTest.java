package scull.heter;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;

final class SplittingTest {
  private static Net lookup() {
    return new Net().op("cpu", "rows", "lookup_table", "ids", "emb");
  }

  private static Net twoStages() {
    return lookup().op("gpu", "a", "mul", "rows", "w").op("gpu", "loss", "mean", "a");
  }

  @Test
  void interleavedTowersNeedOnlyTwoStages() {
    Splitting split =
        Splitting.of(
            lookup()
                .op("gpu", "a", "tanh", "rows")
                .op("cpu", "more", "lookup_table", "ids2", "emb")
                .op("gpu", "b", "tanh", "more")
                .op("", "loss", "elementwise_add", "a", "b"));
    assertThat(split.devices()).containsExactly("cpu", "gpu");
    assertThat(split.sent(0, 1)).containsExactly("rows", "more");
    assertThat(split.ops(0, RemoteOps.PULL))
        .filteredOn(op -> new Pull(op).ofLookups().isPresent())
        .hasSize(1);
    assertThat(split.ops(0, RemoteOps.PUSH)).hasSize(1);
  }

  @Test
  void anUnlabelledOpGoesWhereLessTravels() {
    Net net = lookup().op("", "a", "tanh", "rows").op("gpu", "loss", "mean", "a");
    assertThat(Splitting.of(net.declare("a", "float32[-1, 2]")).stageOf("a")).isZero();
    assertThat(Splitting.of(net.declare("a", "float32[-1, 64]")).stageOf("a")).isOne();
    assertThat(Splitting.of(net, "heter: {default_device: cpu}").stageOf("a")).isZero();
  }

  @Test
  void aValueIsRelayedAndItsGradientIsAddedUpOnTheWayBack() {
    Splitting split =
        Splitting.of(
            lookup()
                .op("gpu", "a", "tanh", "rows")
                .op("cpu", "b", "elementwise_add", "a", "rows")
                .op("xpu", "loss", "elementwise_mul", "b", "rows"));
    assertThat(split.sent(1, 2)).containsExactly("rows", "a");
    assertThat(split.sent(2, 1)).hasSize(2);
    assertThat(split.sent(1, 0)).hasSize(1);
  }

  @Test
  void aConstantIsComputedWhereItIsNeeded() {
    Splitting split =
        Splitting.of(
            lookup()
                .op("cpu", "one", "assign_value")
                .op("gpu", "loss", "elementwise_add", "rows", "one"));
    assertThat(split.sent(0, 1)).containsExactly("rows");
    assertThat(split.ops(0, "assign_value")).isEmpty();
    assertThat(split.ops(1, "assign_value")).hasSize(1);
  }

  @Test
  void aSharedWeightIsTrainedByItsFirstUser() {
    Splitting split =
        Splitting.of(
            lookup().op("gpu", "a", "mul", "rows", "w").op("cpu", "loss", "mul", "a", "w"));
    assertThat(split.sent(2, 1)).contains("w@GRAD@RENAME@0");
    assertThat(split.ops(1, RemoteOps.SEND)).hasSize(1);
    assertThat(split.ops(2, RemoteOps.SEND)).isEmpty();
    assertThat(split.stages().get(0).startup().root().vars())
        .noneMatch(var -> var.name().equals("w"));
  }

  @Test
  void aLookupOnAnAcceleratorIsPushedFromTheCpu() {
    Splitting split =
        Splitting.of(
            new Net()
                .op("gpu:1", "rows", "lookup_table", "ids", "emb")
                .op("gpu:1", "loss", "mean", "rows"));
    assertThat(split.devices()).containsExactly("cpu", "gpu:1");
    assertThat(split.ops(1, RemoteOps.PULL)).hasSize(1);
    assertThat(split.ops(0, RemoteOps.PUSH)).hasSize(1);
  }

  @Test
  void automaticPlacementFollowsTheStatedCosts() {
    Net net =
        new Net()
            .op("", "rows", "lookup_table", "ids", "emb")
            .op("", "a", "mul", "rows", "w")
            .op("", "loss", "mean", "a");
    Splitting fast = Splitting.of(net, "heter: {auto_place: true, heter_worker_device_guard: xpu}");
    assertThat(fast.devices()).containsExactly("cpu", "xpu");
    assertThat(List.of(fast.stageOf("rows"), fast.stageOf("a"))).containsExactly(0, 1);
    assertThat(fast.diagnostics()).anyMatch(found -> found.message().startsWith("by estimate"));
    assertThat(
            Splitting.of(net, "heter: {auto_place: true, costs: {link_gigabytes_per_second: 0.01}}")
                .stages())
        .hasSize(1);
  }

  @Test
  void automaticPlacementKeepsPins() {
    Splitting split =
        Splitting.of(
            lookup().op("", "a", "mul", "rows", "w").op("cpu", "loss", "mean", "a"),
            "heter: {auto_place: true, costs: {cpu_gflops: 1}}");
    assertThat(split.devices()).containsExactly("cpu", "gpu", "cpu");
  }

  @Test
  void oneDeviceGivesAWarningAndNoSplit() {
    Splitting split = Splitting.of(lookup().op("", "loss", "mean", "rows"));
    assertThat(split.stages()).hasSize(1);
    assertThat(split.diagnostics()).anyMatch(found -> found.code().equals("one-device"));
  }

  @Test
  void aCutAvoidsATypeThatCannotTravelUnlessLabelsForceIt() {
    Function<String, Net> net =
        device ->
            lookup()
                .declare("half", "float16[-1, 8]")
                .op(device, "half", "cast", "rows")
                .op("gpu", "loss", "mean", "half");
    assertThat(Splitting.of(net.apply("")).sent(0, 1)).containsExactly("rows");
    assertThatThrownBy(() -> Splitting.of(net.apply("cpu")))
        .hasMessageContainingAll("cannot-travel", "\"half\"", "float16");
  }

  @Test
  void refusesWhatTheRuntimeWouldFailOn() {
    assertThatThrownBy(() -> Splitting.of(lookup().op("npu:0", "loss", "mean", "rows")))
        .hasMessageContainingAll("unknown-device", "npu:0");
    assertThatThrownBy(() -> Splitting.of(twoStages(), "heter: {microbatches: 11}"))
        .hasMessageContainingAll("microbatches", "1 to 10");
    assertThatThrownBy(() -> Splitting.of(twoStages(), "heter: {default_device: tpu}"))
        .hasMessageContaining("cpu, gpu or xpu");
    assertThatThrownBy(() -> Splitting.of(twoStages(), "heter: {replicas: [1, 1, 1]}"))
        .hasMessageContaining("has 2 stages");
    assertThatThrownBy(() -> Splitting.of(twoStages().declare("microbatch_id", "float32[1]")))
        .hasMessageContaining("reserved-name");
  }

  @Test
  void warnsOfReplicasThatNothingSendsTo() {
    assertThat(Splitting.of(twoStages(), "heter: {replicas: 2}").diagnostics())
        .anyMatch(found -> found.code().equals("idle-replicas"));
    assertThat(Splitting.of(twoStages(), "heter: {replicas: [2, 2]}").diagnostics())
        .noneMatch(found -> found.code().equals("idle-replicas"));
  }
}
