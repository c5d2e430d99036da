package scull.pir.lower;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.List;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;

/** The ops behind the layers of {@code paddle.nn}, with its losses and metrics. */
final class LayerRules {
  private static final String INPUT = "Input";
  private static final String LABEL = "Label";
  private static final String LOSS = "Loss";
  private static final String EPSILON = "epsilon";
  private static final String FORMAT = "data_format";
  private static final String LAYOUT = "data_layout=data_format";

  private LayerRules() {}

  static void addTo(Rules rules) {
    rules.add("embedding", LayerRules::embedding);
    rules.add(
        "bilinear",
        site -> site.op("bilinear_tensor_product").in(X, Y, "Weight", "Bias?").out(OUT));
    rules.add("prelu", site -> site.op("prelu").in(X, "Alpha").texts(FORMAT, "mode").out(OUT));
    rules.add("maxout", site -> site.op("maxout").in(X).ints("groups", "axis").out(OUT));
    rules.add(
        "dropout",
        site ->
            site.op("dropout")
                .in(X, "Seed?")
                .floatFrom("dropout_prob", 2)
                .flags("is_test", "fix_seed")
                .texts("dropout_implementation=mode")
                .ints("seed")
                .out(OUT, "Mask"));
    rules.add("rnn", LayerRules::recurrent);
    addNormalizations(rules);
    addWindows(rules);
    addLosses(rules);
  }

  private static void addNormalizations(Rules rules) {
    rules.add("batch_norm", LayerRules::batchNorm);
    rules.add(
        "layer_norm",
        site -> normalizing(site, "layer_norm").ints("begin_norm_axis").out(Y, "Mean", "Variance"));
    rules.add(
        "group_norm",
        site ->
            normalizing(site, "group_norm")
                .ints("groups")
                .texts(LAYOUT)
                .out(Y, "Mean", "Variance"));
    rules.add(
        "instance_norm",
        site -> normalizing(site, "instance_norm").out(Y, "SavedMean", "SavedVariance"));
  }

  private static void addWindows(Rules rules) {
    rules.addEach(
        "conv2d depthwise_conv2d",
        (site, type) ->
            site.op(type)
                .in(INPUT, "Filter")
                .intLists("strides", "paddings", "dilations")
                .ints("groups")
                .texts("padding_algorithm", FORMAT)
                .out("Output"));
    rules.add(
        "conv2d_transpose",
        site ->
            site.op("conv2d_transpose")
                .in(INPUT, "Filter")
                .intsFrom("output_size", 2)
                .intLists("strides", "paddings", "output_padding", "dilations")
                .ints("groups")
                .texts("padding_algorithm", FORMAT)
                .out("Output"));
    rules.add(
        "pool2d",
        site ->
            site.op("pool2d")
                .in(X)
                .intsFrom("ksize", 1)
                .intLists("strides", "paddings")
                .flags("ceil_mode", "exclusive", "global_pooling", "adaptive")
                .texts("pooling_type", "padding_algorithm", FORMAT)
                .out(OUT));
    rules.add(
        "max_pool2d_with_index",
        site -> {
          site.requireUnset("ceil_mode", 0);
          site.op("max_pool2d_with_index")
              .in(X)
              .intLists("ksize=kernel_size", "strides", "paddings")
              .flags("global_pooling", "adaptive")
              .out(OUT, "Mask");
        });
  }

  private static void addLosses(Rules rules) {
    rules.add("bce_loss", site -> site.op("bce_loss").in(X, LABEL).out(OUT));
    rules.add(
        "log_loss",
        site -> site.op("log_loss").in("Predicted", "Labels").floats(EPSILON).out(LOSS));
    rules.add(
        "huber_loss", site -> site.op("huber_loss").in(X, Y).floats("delta").out(OUT, "Residual"));
    rules.add("sigmoid_cross_entropy_with_logits", LayerRules::binaryLoss);
    rules.add(
        "cross_entropy_with_softmax",
        site ->
            site.op("softmax_with_cross_entropy")
                .in("Logits", LABEL)
                .flags("soft_label", "use_softmax", "numeric_stable_mode")
                .ints("ignore_index", "axis")
                .out("Softmax", LOSS));
    rules.add(
        "nll_loss",
        site ->
            site.op("nll_loss")
                .in(X, LABEL, "Weight?")
                .longs("ignore_index")
                .texts("reduction")
                .out(OUT, "Total_weight"));
    rules.add(
        "kldiv_loss",
        site -> {
          String target =
              site.flag("log_target")
                  ? site.op("exp").input(X, site.in(1)).temporary(site.type(1))
                  : site.in(1);
          site.op("kldiv_loss").in(X).input("Target", target).texts("reduction").out(LOSS);
        });
    rules.add(
        "label_smooth",
        site -> site.op("label_smooth").in(X, "PriorDist?").floats(EPSILON).out(OUT));
    rules.add("auc", LayerRules::areaUnderCurve);
    rules.add(
        "accuracy",
        site -> site.op("accuracy").in(OUT, "Indices", LABEL).out("Accuracy", "Correct", "Total"));
  }

  /** A table that is marked sparse goes to the servers, whichever kind of gradient it has. */
  private static void embedding(Site site) {
    boolean isMarked = site.flag("sparse");
    boolean isSparse = isMarked && site.lowering.hasSparseGradient(site.tensor(1));
    site.op("lookup_table_v2")
        .in("Ids", "W")
        .longs("padding_idx")
        .with("is_sparse", Value.of(isSparse))
        .with("is_distributed", Value.of(false))
        .with("remote_prefetch", Value.of(isMarked && !isSparse))
        .out(OUT);
  }

  /**
   * Paddle 2 has another formula for {@code pos_weight}. That of Paddle 3 is the plain loss, less
   * {@code (weight - 1) * log(sigmoid(x))} wherever the label is not ignored.
   */
  private static void binaryLoss(Site site) {
    Call plain =
        site.op("sigmoid_cross_entropy_with_logits")
            .in(X, LABEL)
            .flags("normalize")
            .ints("ignore_index");
    if (site.operand(2).isEmpty()) {
      plain.out(OUT);
      return;
    }
    site.requireUnset("normalize", 0);
    TensorType type = site.resultType();
    String ignored = site.scalar(site.whole("ignore_index"), type.dataType());
    String counts =
        site.pairwise("not_equal", site.in(1), ignored).temporary(DataType.BOOL, type.shape());
    String excess = site.scaling(site.in(2), 1, -1).temporary(site.type(2));
    String factor = site.lowering.scratch("pos_weight", type);
    site.pairwise("elementwise_mul", site.cast(counts, type.dataType()), excess)
        .output(OUT, List.of(factor))
        .end();
    String logarithm = site.op("logsigmoid").in(X).temporary(type);
    String extra = site.pairwise("elementwise_mul", logarithm, factor).temporary(type);
    site.pairwise("elementwise_sub", plain.temporary(type), extra).out(OUT);
  }

  /** In PIR it counts only one batch. Its result is declared a whole number, and is none. */
  private static void areaUnderCurve(Site site) {
    site.op("auc")
        .in("Predict", LABEL, "StatPos", "StatNeg", "InsTagWeight?")
        .texts("curve")
        .ints("num_thresholds", "slide_steps")
        .out("AUC", "StatPosOut", "StatNegOut");
    String area = site.lowering.define(site.node, 0).get(0);
    site.lowering.declare(
        Var.of(area, TensorType.of(DataType.FLOAT64)).with(Var.Flag.STOP_GRADIENT, true));
  }

  private static Call normalizing(Site site, String type) {
    return site.op(type).in(X, "Scale?", "Bias?").floats(EPSILON);
  }

  /** The old op updates its statistics where they are. */
  private static void batchNorm(Site site) {
    Call call =
        site.op("batch_norm")
            .in(X, "Mean", "Variance", "Scale?", "Bias?")
            .floats("momentum", EPSILON)
            .texts(LAYOUT)
            .flags("is_test", "use_global_stats", "trainable_statistics");
    TensorType statistic = site.type(1);
    call.output("MeanOut", List.of(site.in(1)))
        .output("VarianceOut", List.of(site.in(2)))
        .scratch("SavedMean", statistic.dataType(), statistic.shape())
        .scratch("SavedVariance", statistic.dataType(), statistic.shape())
        .scratch("ReserveSpace", statistic.dataType(), List.of(TensorType.UNKNOWN))
        .out(Y);
  }

  /** The state of its dropout lasts only for a step, although PIR keeps it among the weights. */
  private static void recurrent(Site site) {
    site.operand(4);
    site.op("rnn")
        .in(INPUT, "PreState", "WeightList", "SequenceLength?")
        .floats("dropout_prob")
        .ints("input_size", "hidden_size", "num_layers", "seed")
        .flags("is_bidirec", "is_test")
        .texts("mode")
        .scratch("DropoutState", DataType.UINT8, List.of(TensorType.UNKNOWN))
        .scratch("Reserve", DataType.UINT8, List.of(TensorType.UNKNOWN))
        .output("State", site.lowering.define(site.node, 2))
        .out(OUT);
  }
}
