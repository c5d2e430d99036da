package scull.plan.facts;

import scull.ir.Api;

/**
 * Where a parameter lives.
 *
 * @param number the id of the table or the server, or the count of slices; 0 for each trainer
 */
@Api
public record Home(Kind kind, int number) {
  /** No server holds the parameter. */
  public static final Home EACH_TRAINER = new Home(Kind.EACH_TRAINER, 0);

  /** The four kinds of table, the two homes of the classic runtime, and none. */
  public enum Kind {
    SPARSE_TABLE,
    GEO_TABLE,
    DENSE_TABLE,
    SUMMARY_TABLE,
    SERVER,
    SLICES,
    EACH_TRAINER
  }

  /** As reports show it, such as {@code sparse table 0}. */
  public String label() {
    return label(" " + number);
  }

  /** As reports show many homes of this kind at once, such as {@code sparse tables}. */
  public String pluralLabel() {
    return label("s");
  }

  private String label(String ending) {
    return switch (kind) {
      case SPARSE_TABLE -> "sparse table" + ending;
      case GEO_TABLE -> "geo table" + ending;
      case DENSE_TABLE -> "dense table" + ending;
      case SUMMARY_TABLE -> "summary table" + ending;
      case SERVER -> "server" + ending;
      case SLICES -> number + " slices";
      case EACH_TRAINER -> "each trainer";
    };
  }
}
