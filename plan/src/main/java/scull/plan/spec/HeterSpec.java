package scull.plan.spec;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.Optional;

/**
 * How to split a program into a pipeline.
 *
 * @param autoPlace whether to add an accelerator stage that no label asks for
 * @param defaultDevice pins the unlabelled ops; if empty, each joins the stage that costs least
 * @param workerDevice Fleet's {@code heter_worker_device_guard}: what the accelerator stages run on
 * @param replicas processes for each stage, or one number for every stage after the first
 */
public record HeterSpec(
    boolean autoPlace,
    Optional<Device> defaultDevice,
    Optional<Device> workerDevice,
    int microbatches,
    ImmutableList<Integer> replicas,
    Costs costs) {
  /** Paddle numbers a microbatch as ten times its thread, plus its own index. */
  public static final int MOST_MICROBATCHES = 10;

  public static final HeterSpec DEFAULTS =
      new HeterSpec(
          false, Optional.empty(), Optional.empty(), 1, ImmutableList.of(1), Costs.DEFAULTS);

  /**
   * The assumptions behind every estimate.
   *
   * @param gflops the speed of each kind of device
   * @param gigabytesPerSecond the bandwidth of a link
   * @param batchSize stands for the first unknown extent of a shape
   * @param sequenceLength stands for any other unknown extent, and for the length of a sequence
   */
  public record Costs(
      ImmutableMap<Device.Kind, Double> gflops,
      double gigabytesPerSecond,
      int batchSize,
      int sequenceLength) {
    public static final Costs DEFAULTS =
        new Costs(
            ImmutableMap.of(
                Device.Kind.CPU, 20.0, Device.Kind.GPU, 2000.0, Device.Kind.XPU, 2000.0),
            10,
            32,
            2);

    public double secondsToCompute(double flops, Device device) {
      return flops / (requireNonNull(gflops.get(device.kind())) * 1e9);
    }

    public double secondsToSend(double bytes) {
      return bytes / (gigabytesPerSecond * 1e9);
    }
  }

  public HeterSpec withAutoPlace() {
    return new HeterSpec(true, defaultDevice, workerDevice, microbatches, replicas, costs);
  }

  /** The device that automatic placement adds. */
  public Device accelerator() {
    return workerDevice.filter(device -> !device.isCpu()).orElse(new Device(Device.Kind.GPU, 0));
  }

  /** What a stage with this label runs on. */
  public Device runsOn(Device label) {
    return workerDevice
        .filter(device -> !label.isCpu() && device.kind() != label.kind())
        .orElse(label);
  }
}
