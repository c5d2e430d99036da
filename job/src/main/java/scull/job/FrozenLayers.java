package scull.job;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;

/** Tells of the layers that a forward program has in test mode, where they will stay. */
final class FrozenLayers {
  static final DiagnosticType FROZEN =
      DiagnosticType.warning(
          "frozen-layers",
          "%s is frozen in %s, as saving for inference or eval() leaves it: %s",
          "to train it as written, pass the layer in training mode to scull.from_layer, or save a training program");

  private record Kind(String type, String what, String effect, Predicate<Op> matters) {}

  private static final ImmutableList<Kind> KINDS =
      ImmutableList.of(
          new Kind(
              "dropout",
              "dropout",
              "the job drops nothing",
              op -> op.number("dropout_prob", 0.5) > 0),
          new Kind(
              "rnn",
              "the dropout between recurrent layers",
              "the job drops nothing",
              op -> op.number("dropout_prob", 0) > 0 && op.integer("num_layers", 1) > 1),
          new Kind(
              "batch_norm",
              "batch_norm",
              "the job normalizes by the saved statistics, and never updates them",
              op -> !op.flag("trainable_statistics")));

  private FrozenLayers() {}

  static void report(Program forward, Diagnostics diagnostics) {
    List<Op> ops = forward.root().ops();
    for (Kind kind : KINDS) {
      int[] frozen =
          IntStream.range(0, ops.size())
              .filter(index -> ops.get(index).type().equals(kind.type()))
              .filter(
                  index -> ops.get(index).flag("is_test") && kind.matters().test(ops.get(index)))
              .toArray();
      if (frozen.length > 0) {
        diagnostics.report(
            FROZEN
                .with(kind.what(), Wording.count(frozen.length, "op"), kind.effect())
                .at(frozen[0], ops.get(frozen[0])));
      }
    }
  }
}
