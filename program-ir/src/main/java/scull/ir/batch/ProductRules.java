package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import com.google.common.base.Splitter;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import scull.ir.batch.Site.Algebra;

/** Products of tensors. They may carry the batch along, but not sum over it. */
final class ProductRules {
  private static final String ELLIPSIS = "...";

  private ProductRules() {}

  static void addTo(Rules rules) {
    rules.add("matmul", site -> multiplies(site, Y, "transpose_X", "transpose_Y"));
    rules.add("bmm matmul_v2", site -> multiplies(site, Y, "trans_x", "trans_y"));
    rules.add("mv", site -> multiplies(site, "Vec", "", ""));
    rules.add(
        "addmm",
        site -> {
          List<Extent> product = matmul(site.in(X), site.in(Y), false, false);
          site.out(OUT, ElementRules.broadcast(product, site.in("Input").shape(), -1));
        });
    rules.add("mul", ProductRules::mul);
    rules.add("dot", ProductRules::dot);
    rules.add("einsum", ProductRules::einsum);
  }

  private static void multiplies(Site site, String right, String turnsLeft, String turnsRight) {
    site.is(Algebra.PRODUCT);
    site.out(
        OUT, matmul(site.in(X), site.in(right), site.op.flag(turnsLeft), site.op.flag(turnsRight)));
  }

  private static List<Extent> matmul(Fact x, Fact y, boolean turnsX, boolean turnsY) {
    contract(x.extent(x.rank() > 1 && turnsX ? -2 : -1));
    contract(y.extent(y.rank() > 1 && !turnsY ? -2 : -1));
    List<Extent> shape =
        ElementRules.broadcast(
            x.extents(0, Math.max(0, x.rank() - 2)), y.extents(0, Math.max(0, y.rank() - 2)), -1);
    if (x.rank() > 1) {
      shape.add(x.extent(turnsX ? -1 : -2));
    }
    if (y.rank() > 1) {
      shape.add(y.extent(turnsY ? -2 : -1));
    }
    return shape;
  }

  private static void contract(Extent extent) {
    Tie.unless(!extent.varies(), extent.isBatch() ? Tie.REDUCES : Tie.PADDING);
  }

  private static void mul(Site site) {
    site.is(Algebra.PRODUCT);
    Fact x = site.in(X);
    Fact y = site.in(Y);
    int rows = (int) site.constant("x_num_col_dims", 1);
    int columns = (int) site.constant("y_num_col_dims", 1);
    x.extents(rows, x.rank()).forEach(ProductRules::contract);
    y.extents(0, columns).forEach(ProductRules::contract);
    List<Extent> shape = x.extents(0, rows);
    shape.addAll(y.extents(columns, y.rank()));
    site.out(OUT, shape);
  }

  private static void dot(Site site) {
    site.is(Algebra.PRODUCT);
    List<Extent> shape = ElementRules.broadcast(List.of(site.in(X), site.in(Y)));
    Tie.unless(!shape.isEmpty(), Tie.UNKNOWN);
    contract(shape.remove(shape.size() - 1));
    // Before Paddle 2.5, the axis stays.
    if (site.declared(OUT).rank() > shape.size()) {
      shape.add(Extent.ONE);
    }
    site.out(OUT, shape);
  }

  private static void einsum(Site site) {
    site.is(Algebra.PRODUCT);
    List<Fact> operands = site.all("Operands");
    List<String> sides = Splitter.on("->").splitToList(site.op.text("equation").replace(" ", ""));
    List<String> terms = Splitter.on(',').splitToList(sides.get(0));
    Tie.unless(sides.size() == 2 && terms.size() == operands.size(), Tie.UNKNOWN);
    Map<Integer, Extent> extents = new LinkedHashMap<>();
    for (int index = 0; index < terms.size(); index++) {
      Fact operand = operands.get(index);
      String term = terms.get(index);
      List<Integer> labels = labels(term, operand.rank() - term.replace(ELLIPSIS, "").length());
      Tie.unless(labels.size() == operand.rank(), Tie.UNKNOWN);
      for (int axis = 0; axis < labels.size(); axis++) {
        extents.merge(labels.get(axis), operand.extent(axis), Extent::meet);
      }
    }
    int unnamed = (int) extents.keySet().stream().filter(label -> label < 0).count();
    List<Extent> shape = new ArrayList<>();
    for (int label : labels(sides.get(1), unnamed)) {
      shape.add(Optional.ofNullable(extents.remove(label)).orElseThrow(() -> new Tie(Tie.UNKNOWN)));
    }
    extents.values().forEach(ProductRules::contract);
    site.out(OUT, shape);
  }

  /** A letter stands for itself. The axes of an ellipsis count up to -1. */
  private static List<Integer> labels(String term, int unnamed) {
    List<Integer> labels = new ArrayList<>();
    term.replace(ELLIPSIS, ".")
        .chars()
        .limit(Variables.MOST_AXES + 1)
        .forEach(
            letter ->
                (letter == '.' ? IntStream.range(-unnamed, 0) : IntStream.of(letter))
                    .forEach(labels::add));
    return labels;
  }
}
