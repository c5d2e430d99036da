package scull.serialization.tables;

/** The C++ classes that a description of tables names. */
final class PaddleClasses {
  static final String SPARSE_TABLE = "MemorySparseTable";
  static final String GEO_TABLE = "MemorySparseGeoTable";
  static final String DENSE_TABLE = "MemoryDenseTable";
  static final String PLAIN_ACCESSOR = "SparseAccessor";
  static final String COUNTING_ACCESSOR = "CtrCommonAccessor";
  static final String MERGING_ACCESSOR = "CommMergeAccessor";
  static final String SGD_RULE = "SparseNaiveSGDRule";
  static final String ADAGRAD_RULE = "StdAdaGradSGDRule";
  static final String ADAM_RULE = "SparseAdamSGDRule";

  private PaddleClasses() {}
}
