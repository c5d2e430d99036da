package scull.pir.lower;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Value;

/** Ops that work along axes: reductions, norms, sorting and products of matrices. */
final class AxisRules {
  private static final String AXIS = "axis";
  private static final String KEEP = "keepdim";
  private static final String INPUT = "Input";
  private static final String INDICES = "Indices";

  private AxisRules() {}

  static void addTo(Rules rules) {
    rules.addEach(
        "sum>reduce_sum mean>reduce_mean prod>reduce_prod",
        (site, type) -> reduce(site, type, site.numbers(1, AXIS), KEEP));
    rules.addEach(
        "all>reduce_all any>reduce_any amax>reduce_amax amin>reduce_amin",
        (site, type) -> reduce(site, type, site.wholes(AXIS), KEEP));
    // These differ only in that amax shares the gradient among equal elements.
    rules.addEach(
        "max min",
        (site, type) ->
            reduce(
                site,
                (site.sharesGradientOfTies() ? "reduce_a" : "reduce_") + type,
                site.numbers(1, AXIS),
                KEEP));
    rules.add("frobenius_norm", AxisRules::frobeniusNorm);
    rules.addEach("mean_all>mean l1_norm squared_l2_norm", AxisRules::whole);
    rules.add(
        "logsumexp",
        site -> site.op("logsumexp").in(X).intLists(AXIS).flags(KEEP, "reduce_all").out(OUT));
    rules.add(
        "p_norm",
        site ->
            site.op("p_norm")
                .in(X)
                .floats("porder", "epsilon")
                .ints(AXIS)
                .flags(KEEP, "asvector")
                .out(OUT));
    rules.add("dist", site -> site.op("dist").in(X, Y).floats("p").out(OUT));
    rules.addEach("softmax log_softmax", (site, type) -> site.op(type).in(X).ints(AXIS).out(OUT));
    rules.add(
        "cumsum",
        site ->
            site.op("cumsum")
                .input(X, site.promoted(0))
                .intFrom(AXIS, 1)
                .flags("flatten", "exclusive", "reverse")
                .out(OUT));
    rules.add(
        "cumprod",
        site -> {
          site.requireUnset("exclusive", 0);
          site.requireUnset("reverse", 0);
          site.op("cumprod").in(X).ints("dim").out(OUT);
        });
    rules.addEach(
        "argmax>arg_max argmin>arg_min",
        (site, type) ->
            site.op(type)
                .in(X)
                .with(AXIS, Value.of(site.number(1, AXIS).longValue()))
                .flags("keepdims", "flatten")
                .typed("dtype")
                .out(OUT));
    rules.add(
        "argsort",
        site -> {
          site.requireUnset("stable", 0);
          site.op("argsort").in(X).ints(AXIS).flags("descending").out(OUT, INDICES);
        });
    rules.add(
        "gumbel_softmax",
        site ->
            site.op("gumbel_softmax")
                .in(X)
                .floats("temperature")
                .flags("hard")
                .ints(AXIS)
                .out(OUT));
    rules.add(
        "logcumsumexp",
        site ->
            site.op("logcumsumexp")
                .in(X)
                .ints(AXIS)
                .flags("flatten", "exclusive", "reverse")
                .out(OUT));
    rules.add("topk", AxisRules::topK);
    rules.addEach(
        "tril triu",
        (site, type) ->
            site.op("tril_triu")
                .in(X)
                .ints("diagonal")
                .with("lower", Value.of(type.equals("tril")))
                .out(OUT));
    rules.addEach(
        "diagonal trace",
        (site, type) -> site.op(type).in(INPUT).ints("offset", "axis1", "axis2").out(OUT));
    rules.add(
        "diag", site -> site.op("diag_v2").in(X).ints("offset").floats("padding_value").out(OUT));
    rules.add(
        "matmul",
        site ->
            site.op("matmul_v2")
                .in(X, Y)
                .flags("trans_x=transpose_x", "trans_y=transpose_y")
                .out(OUT));
    rules.addEach("bmm dot kron", (site, type) -> site.op(type).in(X, Y).out(OUT));
    rules.add("mv", site -> site.op("mv").in(X, "Vec").out(OUT));
    rules.add(
        "addmm",
        site -> site.op("addmm").in(INPUT, X, Y).floats("Beta=beta", "Alpha=alpha").out(OUT));
    rules.add(
        "einsum",
        site ->
            site.op("einsum").in("Operands").texts("equation").out(OUT, "InnerCache", "XShape"));
    rules.add("qr", site -> site.op("qr").in(X).texts("mode").out("Q", "R"));
  }

  private static void reduce(Site site, String type, List<Long> axes, String keeps) {
    site.ignore("dtype");
    reducing(site, type, site.promoted(0), axes, keeps).out(OUT);
  }

  private static Call reducing(Site site, String type, String x, List<Long> axes, String keeps) {
    boolean isWhole =
        (site.node.attributes().containsKey("reduce_all") && site.flag("reduce_all"))
            || axes.isEmpty();
    return site.op(type)
        .input(X, x)
        .with("dim", Call.narrow(axes))
        .flags("keep_dim=" + keeps)
        .with("reduce_all", Value.of(isWhole))
        .with("in_dtype", Value.of(-1))
        .with("out_dtype", Value.of(-1));
  }

  /** The old op has a wrong gradient. */
  private static void frobeniusNorm(Site site) {
    String squares = site.op("square").in(X).temporary(site.type(0));
    String total =
        reducing(site, "reduce_sum", squares, site.numbers(1, AXIS), "keep_dim")
            .temporary(site.resultType());
    site.op("sqrt").input(X, total).out(OUT);
  }

  /** Sparse rows have a norm only once those of one key are added up. */
  private static void whole(Site site, String type) {
    String x = site.in(0);
    if (site.lowering.isSparse(x)) {
      String merged = site.op("merge_selected_rows").input(X, x).temporary(site.type(x));
      site.lowering.makeSparse(merged);
      x = site.op("get_tensor_from_selected_rows").input(X, merged).temporary(site.type(x));
    }
    site.op(type).input(X, x).out(OUT);
  }

  private static void topK(Site site) {
    Optional<Number> count = site.knownNumber(1);
    Call call = site.op("top_k_v2").in(X).ints(AXIS).flags("largest", "sorted");
    if (count.isEmpty()) {
      call.input("K", site.cast(site.in(1), DataType.INT32));
    }
    call.with("k", Value.of(count.orElse(1).intValue())).out(OUT, INDICES);
  }
}
