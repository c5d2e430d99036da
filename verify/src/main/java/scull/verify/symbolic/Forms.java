package scull.verify.symbolic;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.op.BasicOps;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;
import scull.ir.shape.Broadcast;
import scull.ir.shape.Columns;
import scull.ir.shape.MatrixProduct;
import scull.ir.shape.Reshapes;
import scull.ir.shape.Shape;

/**
 * Gives ops that compute the same one form, where the shapes of their operands are certain. The
 * same rules apply on both sides of a comparison.
 *
 * @param rearranges whether reshapes, transpositions and slices get a form too
 */
record Forms(Algebra algebra, boolean rearranges) {
  private static final String OUT_GRADIENT = Slots.gradientOf(OUT);
  private static final String ADD = "elementwise_add";

  boolean covers(Op op) {
    return switch (op.type()) {
      case "fc", "relu", "scale" -> true;
      case "slice", "slice_grad", "transpose2", "transpose2_grad" -> rearranges;
      default ->
          Broadcast.covers(op)
              || MatrixProduct.covers(op)
              || (rearranges && (Reshapes.isReshape(op) || Reshapes.isGradient(op)));
    };
  }

  /**
   * @param in all that the op reads, by slot
   * @return its results by slot; empty if it has no other form
   */
  Map<String, Shaped> of(Op op, Map<String, Shaped> in) {
    boolean isGradient = OpTraits.forwardType(op).isPresent();
    Shaped x = in.get(X);
    Shaped y = in.get(Y);
    if (Broadcast.covers(op)) {
      return x == null || y == null ? Map.of() : binary(op, x, y, in);
    }
    if (MatrixProduct.covers(op)) {
      return x == null || y == null
          ? Map.of()
          : product(op, x, y, Optional.ofNullable(in.get(OUT_GRADIENT)));
    }
    if (op.type().equals("fc")) {
      return layer(op, in).map(result -> Map.of(OUT, result)).orElse(Map.of());
    }
    if (isGradient) {
      Shaped gradient = in.get(OUT_GRADIENT);
      Shaped forward = in.getOrDefault(Columns.INPUT, in.get(Reshapes.OLD_SHAPE));
      return gradient == null || forward == null || in.size() != 2 || !covers(op)
          ? Map.of()
          : rearrangedBack(op, gradient, forward.shape());
    }
    Shaped only = in.getOrDefault(Columns.INPUT, x);
    return only == null || in.size() != 1 || !covers(op) ? Map.of() : ofOne(op, only);
  }

  private Map<String, Shaped> ofOne(Op op, Shaped x) {
    Shape shape = x.shape();
    Optional<Shaped> result =
        switch (op.type()) {
          case "relu" -> Optional.of(relu(x));
          case "scale" -> Optional.of(x).filter(unused -> shape.hasRows() && BasicOps.isCopy(op));
          case "slice" ->
              Columns.of(op, shape)
                  .map(
                      part ->
                          algebra.reshape(
                              algebra.columns(x, part.first(), part.width()), part.shape()));
          case "transpose2" -> Reshapes.order(op, shape).map(order -> algebra.transpose(x, order));
          default -> Reshapes.result(op, shape).map(other -> algebra.reshape(x, other));
        };
    return result
        .map(
            found ->
                Map.of(
                    OUT, found, Reshapes.OLD_SHAPE, algebra.map(algebra.op("a shape"), x, shape)))
        .orElse(Map.of());
  }

  private Map<String, Shaped> rearrangedBack(Op op, Shaped gradient, Shape old) {
    Shape shape = gradient.shape();
    if (op.type().equals("slice_grad")) {
      return Columns.of(op, old)
          .filter(part -> part.shape().equals(shape))
          .map(part -> new Shaped(algebra.padded(gradient, part.first(), old), old))
          .map(result -> Map.of(Slots.gradientOf(Columns.INPUT), result))
          .orElse(Map.of());
    }
    Optional<Shaped> result =
        op.type().equals("transpose2_grad")
            ? Reshapes.order(op, shape).map(order -> algebra.transpose(gradient, order))
            : Optional.of(old)
                .filter(unused -> old.rows() == shape.rows() && old.width() == shape.width())
                .map(unused -> algebra.reshape(gradient, old));
    return result.map(found -> Map.of(Slots.gradientOf(X), found)).orElse(Map.of());
  }

  /** Both operands get the rank of the result, and a bias is repeated for each row. */
  private Map<String, Shaped> binary(Op op, Shaped x, Shaped y, Map<String, Shaped> in) {
    Broadcast both =
        Broadcast.of(op, x.shape(), y.shape()).filter(fit -> fit.result().hasRows()).orElse(null);
    if (both == null) {
      return Map.of();
    }
    Map<String, Shaped> aligned = new HashMap<>(in);
    Shaped left = align(x, both.x(), both);
    Shaped right = align(y, both.y(), both);
    aligned.put(X, left);
    aligned.put(Y, right);
    Shaped gradient = in.get(OUT_GRADIENT);
    if (op.type().equals(ADD) && left.shape().equals(right.shape())) {
      return Map.of(OUT, algebra.sum(left, right));
    }
    Term call = call(algebra.op(op.type()), aligned);
    if (OpTraits.forwardType(op).isEmpty()) {
      return Map.of(OUT, new Shaped(algebra.result(call, OUT, 0), both.result()));
    }
    if (gradient == null || !gradient.shape().equals(both.result())) {
      return Map.of();
    }
    Map<String, Shaped> results = new HashMap<>();
    for (String slot : List.of(X, Y)) {
      boolean isX = slot.equals(X);
      Shape shape = (isX ? left : right).shape();
      Shaped result =
          op.type().equals(ADD + "_grad") && shape.equals(both.result())
              ? gradient
              : new Shaped(algebra.result(call, Slots.gradientOf(slot), 0), shape);
      results.put(
          Slots.gradientOf(slot),
          algebra.reshape(
              both.repeats(isX ? both.x() : both.y()) ? algebra.addRows(result) : result,
              (isX ? x : y).shape()));
    }
    return results;
  }

  private Shaped align(Shaped operand, Shape padded, Broadcast both) {
    Shaped aligned = algebra.reshape(operand, padded);
    return both.repeats(padded) ? algebra.repeatRow(aligned, both.result().rows()) : aligned;
  }

  private Map<String, Shaped> product(Op op, Shaped x, Shaped y, Optional<Shaped> gradient) {
    MatrixProduct product = MatrixProduct.of(op, x.shape(), y.shape()).orElse(null);
    if (product == null || gradient.isPresent() != OpTraits.forwardType(op).isPresent()) {
      return Map.of();
    }
    Op plain =
        algebra.op(
            MatrixProduct.TYPE + (gradient.isPresent() ? "_grad" : ""),
            "transposed",
            List.of(product.turnsX() ? 1L : 0L, product.turnsY() ? 1L : 0L));
    if (gradient.isEmpty()) {
      Term call = call(plain, Map.of(X, x, Y, y));
      return Map.of(OUT, new Shaped(algebra.result(call, OUT, 0), product.result()));
    }
    Term call = call(plain, Map.of(X, x, Y, y, OUT_GRADIENT, gradient.get()));
    return Map.of(
        Slots.gradientOf(X),
        new Shaped(algebra.result(call, Slots.gradientOf(X), 0), x.shape()),
        Slots.gradientOf(Y),
        new Shaped(algebra.result(call, Slots.gradientOf(Y), 0), y.shape()));
  }

  private Optional<Shaped> layer(Op op, Map<String, Shaped> in) {
    Shaped x = in.get("Input");
    Shaped weights = in.get("W");
    Shaped bias = in.get("Bias");
    String activation = op.text("activation_type");
    if (x == null
        || weights == null
        || bias == null
        || weights.shape().rank() != 2
        || !bias.shape().extents().equals(List.of(weights.shape().extent(1)))
        || op.integer("in_num_col_dims", 1) != 1
        || op.flag("padding_weights")
        || !List.of("", "relu").contains(activation)) {
      return Optional.empty();
    }
    return Optional.ofNullable(
            product(algebra.op(MatrixProduct.TYPE), x, weights, Optional.empty()).get(OUT))
        .map(product -> binary(algebra.op(ADD), product, bias, Map.of()).get(OUT))
        .map(sum -> activation.isEmpty() ? sum : relu(sum));
  }

  private Shaped relu(Shaped x) {
    return algebra.map(algebra.op("relu"), x, x.shape());
  }

  private Term call(Op op, Map<String, Shaped> in) {
    Map<String, List<Term>> inputs = new HashMap<>();
    in.forEach((slot, value) -> inputs.put(slot, List.of(value.term())));
    return algebra.call(op, inputs);
  }
}
