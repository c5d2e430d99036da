package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.List;
import scull.ir.batch.Content.Values;

/** Ops on LoD tensors, whose first axis has the steps of one sequence after another. */
final class SequenceRules {
  private static final String INPUT = "Input";
  private static final String LENGTH = "Length";

  private SequenceRules() {}

  static void addTo(Rules rules) {
    rules.add(
        "row_conv sequence_conv sequence_enumerate sequence_softmax",
        site -> LayerRules.withRows(site, OUT, steps(site, X)));
    rules.add("sequence_reverse", site -> LayerRules.withRows(site, Y, steps(site, X)));
    rules.add("gru lstm", SequenceRules::recurrent);
    rules.add("sequence_pool", site -> pools(site, X, OUT));
    rules.add("fused_embedding_seq_pool", site -> pools(site, "Ids", OUT));
    rules.add("sequence_erase sequence_reshape", site -> regroups(site, X, ""));
    rules.add("sequence_slice", site -> regroups(site, X, "Offset Length"));
    rules.add("sequence_concat", SequenceRules::concat);
    rules.add("sequence_expand sequence_expand_as", SequenceRules::expand);
    rules.add("lod_reset", SequenceRules::lodReset);
    rules.add("sequence_pad", SequenceRules::pad);
    rules.add("sequence_unpad", SequenceRules::unpad);
    rules.add("sequence_mask", SequenceRules::mask);
    rules.add("linear_chain_crf", SequenceRules::crf);
  }

  /** The axis with one entry for each sequence of these steps. */
  static Extent sequences(Site site, Extent steps) {
    Count count = steps.count();
    Tie.unless(steps.isInOrder(), Tie.UNKNOWN);
    if (count != null && count.sequences() != null) {
      return count.sequences();
    }
    // The steps have met an axis with equally many entries for each sample.
    Tie.unless(Count.SAMPLES.equals(count), Tie.UNKNOWN);
    return steps.inner().is(1) ? Extent.SAMPLES : steps.withSizes(Size.ONE, site.unknown().size());
  }

  private static Extent steps(Site site, String slots) {
    Extent steps = LayerRules.rows(site, slots);
    Tie.unless(steps.isInOrder(), Tie.UNKNOWN);
    return steps;
  }

  private static Extent newSteps(Site site, Extent sequences) {
    Tie.unless(sequences.isInOrder() && !sequences.isPresumed(), Tie.UNKNOWN);
    return Extent.of(Count.steps(site.identity(), sequences.plain()));
  }

  private static void recurrent(Site site) {
    Extent steps = steps(site, INPUT);
    sequences(site, steps).meet(LayerRules.rows(site, "H0 C0"));
    LayerRules.withRows(site, "Hidden", steps);
    LayerRules.withRows(site, "Cell", steps);
  }

  private static void pools(Site site, String inputs, String output) {
    LayerRules.withRows(site, output, sequences(site, steps(site, inputs)));
  }

  private static void regroups(Site site, String input, String perSequence) {
    Extent sequences = sequences(site, steps(site, input)).meet(LayerRules.rows(site, perSequence));
    LayerRules.withRows(site, OUT, newSteps(site, sequences));
  }

  private static void concat(Site site) {
    Extent sequences = Extent.ONE;
    for (Fact part : site.all(X)) {
      sequences = sequences.meet(sequences(site, AxisRules.workedAlongFrom(part, 1).get(0)));
    }
    LayerRules.withRows(site, OUT, newSteps(site, sequences));
  }

  private static void expand(Site site) {
    Extent rows = steps(site, X);
    Extent like = site.like(Y).extent(0).plain();
    Extent sequences = sequences(site, like);
    boolean repeatsRows = rows.hasLengthOf(sequences);
    LayerRules.withRows(site, OUT, repeatsRows ? like : newSteps(site, sequences));
  }

  /** Without sequences of its own, Y would hold offsets into the batch. */
  private static void lodReset(Site site) {
    Fact x = site.in(X);
    Tie.unless(
        site.op.firstInput(Y).flatMap(site::type).filter(type -> type.lodLevel() > 0).isPresent()
            && !site.op.flag("append"),
        Tie.PLACE);
    Extent steps = site.like(Y).extent(0).plain();
    Tie.unless(steps.isInOrder() && x.extent(0).isInOrder(), Tie.PLACE);
    List<Extent> shape = x.extents();
    shape.set(0, steps);
    site.out(OUT, shape);
  }

  private static void pad(Site site) {
    Fact x = site.in(X);
    Fact padding = site.in("PadValue");
    Tie.unless(!padding.varies(), Tie.UNKNOWN);
    List<Extent> shape = AxisRules.workedAlongFrom(x, 1);
    Extent sequences = sequences(site, shape.get(0));
    long length = site.constant("padded_length", -1);
    shape.set(0, length < 0 ? longest(site) : Extent.of(length));
    shape.add(0, sequences);
    boolean padsWithZeros = length < 0 && padding.content().isZero();
    site.out(OUT, shape, padsWithZeros ? Values.ZERO_PADDED : Values.ANY);
    site.out(LENGTH, List.of(sequences));
  }

  private static void unpad(Site site) {
    Fact x = site.in(X);
    List<Extent> shape = AxisRules.workedAlongFrom(x, 2);
    Tie.unless(!shape.remove(1).isBatch(), Tie.ACROSS);
    shape.set(0, newSteps(site, shape.get(0).meet(LayerRules.rows(site, LENGTH))));
    if (shape.size() == 1) {
      shape.add(Extent.ONE);
    }
    site.out(OUT, shape);
  }

  private static void mask(Site site) {
    Fact lengths = site.in(X);
    List<Extent> stated = site.numbers("maxlen", "MaxLenTensor");
    Extent width = stated.isEmpty() ? Extent.of(-1) : stated.get(0);
    Tie.unless(!width.isBatch(), Tie.SIZE);
    if (width.isKnown() && width.known() < 0) {
      Tie.unless(lengths.hasBatch(), Tie.UNKNOWN);
      width = longest(site);
    }
    List<Extent> shape = lengths.extents();
    shape.add(width);
    site.out(Y, shape, width.isPadded() ? Values.ZERO_PADDED : Values.ANY);
  }

  private static Extent longest(Site site) {
    return site.unknown().as(Extent.Kind.PADDED);
  }

  private static void crf(Site site) {
    if (site.has(LENGTH)) {
      LayerRules.byRows(site, "Emission Label Length", "LogLikelihood");
    } else {
      pools(site, "Emission Label", "LogLikelihood");
    }
  }
}
