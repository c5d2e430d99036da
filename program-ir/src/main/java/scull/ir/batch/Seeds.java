package scull.ir.batch;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import java.util.Set;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Fill;
import scull.ir.op.Slots;

/** Finds where backward passes start. */
public final class Seeds {
  private Seeds() {}

  /** The variables whose gradient is seeded. */
  public static Stream<String> losses(Dataflow flow) {
    Set<String> seeds =
        flow.program().root().ops().stream()
            .filter(Seeds::isSeed)
            .flatMap(op -> op.outputNames().stream())
            .collect(toImmutableSet());
    return flow.program().root().vars().stream()
        .map(Var::name)
        .filter(name -> seeds.contains(Slots.gradientOf(name)));
  }

  /** {@code minimize} marks its seed; {@code paddle.static.gradients} only fills one with ones. */
  private static boolean isSeed(Op op) {
    return op.role() == OpRole.LOSS_GRADIENT || new Fill(op).givesOnes();
  }
}
