package scull.plan.spec;

import com.google.common.base.Ascii;

/** A pass that only makes a job faster, so that job.yaml may turn it off. */
public enum Speedup {
  POOL_ROWS,
  KEEP_HOT_ROWS,
  FEED_KEYS,
  KEEP_DENSE_WEIGHTS,
  REUSE_RESULTS,
  BATCH_OPS,
  SCATTER_GRADIENTS,
  FUSE_FC,
  MERGE_ADAM,
  SHARE_RESHAPES;

  /** The name of the pass. */
  public String label() {
    return Ascii.toLowerCase(name()).replace('_', '-');
  }
}
