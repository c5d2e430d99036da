package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import com.google.common.base.Splitter;
import java.util.List;
import scull.ir.Op;
import scull.ir.batch.Content.Values;
import scull.ir.op.RemoteOps;

/** Layers that take a batch along their first axis, and those that normalize. */
final class LayerRules {
  /** Each line has op types, then the inputs that have a row for each sample, then such outputs. */
  private static final String BY_ROWS =
      """
      conv2d conv2d_transpose conv3d conv3d_transpose depthwise_conv2d depthwise_conv2d_transpose | Input | Output
      affine_channel channel_shuffle hash lrn maxout pad2d pad3d pixel_shuffle pixel_unshuffle pool2d pool3d | X | Out
      add_position_encoding multinomial partial_concat partial_sum sampling_id | X | Out
      bicubic_interp_v2 bilinear_interp_v2 linear_interp_v2 nearest_interp_v2 trilinear_interp_v2 | X | Out
      max_pool2d_with_index max_pool3d_with_index | X | Out Mask
      data_norm fold group_norm instance_norm unfold | X | Y
      bilinear_tensor_product cos_sim | X Y | Out
      smooth_l1_loss | X Y InsideWeight OutsideWeight | Out
      cvm | X CVM | Y
      grid_sampler | X Grid | Output
      gru_unit | Input HiddenPrev | Hidden ResetHiddenPrev Gate
      lstm_unit | X C_prev | C H
      hierarchical_sigmoid | X Label PathTable PathCode | Out
      multiplex | X Ids | Out
      nce | Input Label SampleWeight | Cost
      tdm_child | X | Child LeafMask
      tdm_sampler | X | Out Labels Mask""";

  private LayerRules() {}

  static void addTo(Rules rules) {
    for (String line : Splitter.on('\n').split(BY_ROWS)) {
      List<String> parts = Splitter.on('|').splitToList(line);
      rules.add(parts.get(0), site -> byRows(site, parts.get(1), parts.get(2)));
    }
    rules.add("batch_norm", LayerRules::batchNorm);
    rules.add(
        "layer_norm",
        site ->
            site.out(
                Y, AxisRules.workedAlongFrom(site.in(X), site.constant("begin_norm_axis", 1))));
    rules.add("prelu", LayerRules::prelu);
    rules.add("rnn", LayerRules::rnn);
  }

  static void byRows(Site site, String inputs, String outputs) {
    Extent rows = rows(site, inputs);
    Rules.words(outputs).forEach(slot -> withRows(site, slot, rows));
  }

  /** The first axis that these inputs share. They may have no batch elsewhere. */
  static Extent rows(Site site, String inputs) {
    Extent rows = Extent.ONE;
    for (String slot : Rules.words(inputs)) {
      for (Fact input : site.has(slot) ? site.all(slot) : List.<Fact>of()) {
        rows = rows.meet(AxisRules.workedAlongFrom(input, 1).get(0));
      }
    }
    return rows.plain();
  }

  /** Gives an output these rows, and otherwise its declared shape. */
  static void withRows(Site site, String slot, Extent rows) {
    if (site.op.firstOutput(slot).isPresent()) {
      List<Extent> shape = site.declared(slot).extents();
      Tie.unless(!shape.isEmpty(), Tie.UNKNOWN);
      shape.set(0, rows);
      site.out(slot, shape);
    }
  }

  /** In test mode it still takes the batch's statistics, if they are called trainable. */
  private static void batchNorm(Site site) {
    Op op = site.op;
    Tie.unless(
        op.flag("use_global_stats")
            || (op.flag(RemoteOps.IS_TEST) && !op.flag("trainable_statistics")),
        Tie.STATISTICS);
    site.out(Y, perChannel(site.in(X), op.text("data_layout")));
    for (String statistic : List.of("Mean", "Variance")) {
      if (site.has(statistic)) {
        site.out(statistic + OUT, AxisRules.workedAlongFrom(site.in(statistic), 0));
      }
    }
  }

  private static void prelu(Site site) {
    Fact x = site.in(X);
    site.out(
        OUT,
        switch (site.op.text("mode")) {
          case "all" -> x.shape();
          case "channel" -> perChannel(x, site.op.text("data_format"));
          default -> AxisRules.workedAlongFrom(x, 1);
        });
  }

  private static List<Extent> perChannel(Fact x, String layout) {
    return AxisRules.workedAlong(x, List.of(x.axis(layout.endsWith("C") ? -1 : 1)));
  }

  /** Its input and its states have the batch second. */
  private static void rnn(Site site) {
    Fact input = site.in("Input");
    Extent batch = input.extent(1);
    Extent steps = input.extent(0);
    AxisRules.workedAlongFrom(input, 2);
    Content content = Values.ANY;
    if (site.has("SequenceLength")) {
      batch = batch.meet(site.in("SequenceLength").extent(0));
    }
    if (steps.isPadded() && site.has("SequenceLength")) {
      content = Values.ZERO_PADDED;
    } else {
      steps = steps.workedAlong();
    }
    List<Extent> state = List.of();
    for (Fact start : site.all("PreState")) {
      state = AxisRules.workedAlong(start, List.of(start.axis(0), start.axis(2)));
      batch = batch.meet(start.extent(1));
    }
    state.set(1, batch.plain());
    site.out(OUT, List.of(steps, batch.plain(), site.declared(OUT).extent(2)), content);
    site.out("State", state);
  }
}
