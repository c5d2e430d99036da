package scull.ir.batch;

/** Follows the batch through one type of op, or throws a {@link Tie}. */
@FunctionalInterface
interface Rule {
  void apply(Site site);
}
