package scull.heter.step;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.base.Ascii;
import com.google.common.collect.ImmutableList;
import java.util.Arrays;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.plan.spec.Device;

/** An op's stage and the reason for it. Both are attributes, so a placed program can be saved. */
public record Placement(int stage, Reason reason) {
  private static final String STAGE = "pipeline_stage";
  private static final String REASON = "pipeline_reason";

  /** Why an op is where it is. */
  public enum Reason {
    LABEL("its label names this device"),
    DEFAULT_DEVICE("it has no label, and job.yaml gives a default device"),
    LOOKUP("it has no label, and lookups stay on the CPU"),
    CHEAPEST(
        "it has no label, and of the stages that its dependencies allow, this is estimated to cost least"),
    GRADIENT("it is the gradient of an op in this stage"),
    PARTS_MEET("the gradients that it needs meet here"),
    PARTIAL_SUM("it adds up parts of a gradient, so that only their sum travels"),
    PUSH("a push runs in the nearest CPU stage at or before its lookup"),
    CONSUMER("it needs no gradient, and its result is first needed here"),
    CONSTANT("it does not depend on the data, so each stage that needs it computes it"),
    PLUMBING("it moves values or weights, or counts steps");

    private final String explanation;

    Reason(String explanation) {
      this.explanation = explanation;
    }

    public String explanation() {
      return explanation;
    }

    public String label() {
      return Ascii.toLowerCase(name()).replace('_', '-');
    }
  }

  /** Empty for an op that no pass has placed, such as a constant. */
  public static Optional<Placement> of(Op op) {
    long stage = op.integer(STAGE, -1);
    String reason = op.text(REASON);
    return Arrays.stream(Reason.values())
        .filter(each -> stage >= 0 && each.label().equals(reason))
        .findFirst()
        .map(each -> new Placement((int) stage, each));
  }

  /** Each stage's device; empty if the program is not placed. The first stage reads the data. */
  public static ImmutableList<Device> devices(Program program) {
    TreeMap<Integer, Device> found = new TreeMap<>();
    for (Op op : program.root().ops()) {
      int stage = (int) op.integer(STAGE, -1);
      if (stage >= 0) {
        found.computeIfAbsent(stage, unused -> Device.parse(op.device()).orElse(Device.CPU));
      }
    }
    return IntStream.rangeClosed(0, found.isEmpty() ? -1 : found.lastKey())
        .mapToObj(stage -> found.getOrDefault(stage, Device.CPU))
        .collect(toImmutableList());
  }

  public Op mark(Op op, Device device) {
    return op.with(Op.DEVICE, Value.of(device.label()))
        .with(STAGE, Value.of(stage))
        .with(REASON, Value.of(reason.label()));
  }
}
