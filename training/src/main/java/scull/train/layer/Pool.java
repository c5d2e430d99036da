package scull.train.layer;

/** How a sample's rows become one. */
public enum Pool {
  SUM("SUM", "reduce_sum"),
  MEAN("AVERAGE", "reduce_mean"),
  MAX("MAX", "reduce_max");

  final String ofSequence;
  final String alongAxis;

  Pool(String ofSequence, String alongAxis) {
    this.ofSequence = ofSequence;
    this.alongAxis = alongAxis;
  }
}
