package scull.plan.model;

import com.google.common.collect.ImmutableList;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.analysis.Dataflow;
import scull.ir.batch.Seeds;
import scull.ir.op.Slots;

/** Finds the loss, and what held-out data is scored by. */
public final class Losses {
  /** A prediction whose last column scores the positive class, and its 0-or-1 label. */
  public record Scored(String prediction, String label) {}

  private record ScoredSlots(String type, boolean isOutput, String prediction, String label) {}

  private static final String LABEL = "Label";
  private static final ScoredSlots AUC = new ScoredSlots("auc", false, "Predict", LABEL);
  private static final ImmutableList<ScoredSlots> BINARY_LOSSES =
      ImmutableList.of(
          new ScoredSlots("log_loss", false, "Predicted", "Labels"),
          new ScoredSlots("bce_loss", false, Slots.X, LABEL),
          new ScoredSlots("sigmoid_cross_entropy_with_logits", false, Slots.X, LABEL),
          new ScoredSlots("cross_entropy", false, Slots.X, LABEL),
          new ScoredSlots("cross_entropy2", false, Slots.X, LABEL),
          new ScoredSlots("softmax_with_cross_entropy", true, "Softmax", LABEL));

  private Losses() {}

  /** The result of the first op that is marked as a loss, or else whatever is seeded with 1. */
  static Optional<String> find(Dataflow flow) {
    return flow.program().root().ops().stream()
        .filter(op -> op.role() == OpRole.LOSS)
        .flatMap(op -> op.outputNames().stream())
        .sorted(Comparator.comparing(name -> flow.writers(Slots.gradientOf(name)).isEmpty()))
        .findFirst()
        .or(() -> Seeds.losses(flow).findFirst());
  }

  /** What the program's auc ops measure or, if it has none, what its two-class losses compare. */
  public static ImmutableList<Scored> scored(Dataflow flow) {
    ImmutableList<Scored> measured = scored(flow, List.of(AUC));
    return measured.isEmpty() ? scored(flow, BINARY_LOSSES) : measured;
  }

  private static ImmutableList<Scored> scored(Dataflow flow, List<ScoredSlots> kinds) {
    Set<Scored> found = new LinkedHashSet<>();
    for (Op op : flow.program().root().ops()) {
      for (ScoredSlots kind : kinds) {
        if (op.type().equals(kind.type())) {
          (kind.isOutput() ? op.firstOutput(kind.prediction()) : op.firstInput(kind.prediction()))
              .filter(
                  name ->
                      flow.tensor(name)
                          .filter(
                              type ->
                                  type.rank() == 1
                                      || (type.rank() == 2 && type.shape().get(1) <= 2))
                          .isPresent())
              .ifPresent(
                  prediction ->
                      op.firstInput(kind.label())
                          .ifPresent(label -> found.add(new Scored(prediction, label))));
        }
      }
    }
    return ImmutableList.copyOf(found);
  }
}
