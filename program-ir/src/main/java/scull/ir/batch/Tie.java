package scull.ir.batch;

/** Ends a rule that cannot show its op to keep the samples apart. The message follows its type. */
final class Tie extends RuntimeException {
  static final String UNKNOWN = "is not known to keep the samples of a batch apart";
  static final String ACROSS = "works across the samples of each trainer's own batch";
  static final String PAIRS = "compares the samples of each trainer's own batch";
  static final String REDUCES = "reduces each trainer's own batch";
  static final String STATISTICS = "works on each trainer's own batch";
  static final String SIZE = "computes with the size of each trainer's own batch";
  static final String PLACE = "depends on where a sample stands in each trainer's own batch";
  static final String PADDING = "depends on the longest sequence of each trainer's own batch";
  static final String STATED_SIZE =
      "reduces rows that a reshape cut from each trainer's own batch, and that may not be its samples";
  static final String BRANCHES = "decides by each trainer's own batch what to run";

  private static final long serialVersionUID = 1;

  final String how;

  Tie(String how) {
    super(how, null, false, false);
    this.how = how;
  }

  static void unless(boolean condition, String how) {
    if (!condition) {
      throw new Tie(how);
    }
  }
}
