package scull.train;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.List;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Value;

/** Writes the ops that clip gradients. */
record Clipping(StepWriter out) {
  /** The clipped gradients, in the same order. */
  List<String> apply(Clip clip, List<String> gradients) {
    return switch (clip.by) {
      case NOTHING -> gradients;
      case VALUE -> gradients.stream().map(gradient -> byValue(clip, gradient)).toList();
      case NORM -> gradients.stream().map(gradient -> byNorm(clip, gradient)).toList();
      case GLOBAL_NORM -> together(clip, gradients);
    };
  }

  private String byValue(Clip clip, String gradient) {
    return out.apply(
        Op.of("clip")
            .with("min", Value.of((float) clip.least))
            .with("max", Value.of((float) clip.most)),
        gradient);
  }

  private String byNorm(Clip clip, String gradient) {
    return alike(Op.of("clip_by_norm").with("max_norm", Value.of((float) clip.most)), gradient);
  }

  private List<String> together(Clip clip, List<String> gradients) {
    DataType precision = out.draft.type(gradients.get(0)).dataType();
    TensorType number = TensorType.of(precision, 1);
    List<String> squares =
        gradients.stream().map(gradient -> out.cast(squares(gradient), precision)).toList();
    String norm =
        out.apply(
            Op.of("sqrt"), out.result(Op.of("sum").withInput(X, squares), "clip@squares", number));
    String limit = out.result(StepWriter.constant(number, clip.most), "clip@limit", number);
    String larger = out.result(binary("elementwise_max", limit, norm), "clip@norm", number);
    String factor = out.result(binary("elementwise_div", limit, larger), "clip@factor", number);
    for (String gradient : gradients) {
      String own = out.cast(factor, out.draft.type(gradient).dataType());
      out.add(binary("elementwise_mul", gradient, own).withOutput(OUT, gradient));
    }
    return gradients;
  }

  /** A sparse gradient may list a row twice, and those count as their sum. */
  private String squares(String gradient) {
    String whole =
        out.draft.var(gradient).isSparse()
            ? out.apply(
                Op.of("get_tensor_from_selected_rows"),
                alike(Op.of("merge_selected_rows"), gradient))
            : gradient;
    return out.result(
        Op.of("squared_l2_norm").withInput(X, whole),
        gradient + "@squares",
        TensorType.of(out.draft.type(gradient).dataType(), 1));
  }

  /** The result is sparse if the argument is. */
  private String alike(Op op, String argument) {
    String result = out.apply(op, argument);
    if (out.draft.var(argument).isSparse()) {
      out.draft.makeSparse(result);
    }
    return result;
  }

  private static Op binary(String type, String left, String right) {
    return Op.of(type).withInput(X, left).withInput(Y, right).with("axis", Value.of(-1));
  }
}
