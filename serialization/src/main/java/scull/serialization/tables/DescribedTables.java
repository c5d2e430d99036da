package scull.serialization.tables;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.protobuf.TextFormat;
import java.util.Optional;
import java.util.logging.Logger;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.serialization.checkpoint.RowLayout;
import scull.serialization.proto.TablesProto;

/**
 * The content of a tables.pbtxt.
 *
 * @param unread what Paddle may accept but Scull does not know, such as another field
 */
public record DescribedTables(ImmutableList<DescribedTable> tables, Optional<String> unread) {
  static final DiagnosticType MALFORMED =
      DiagnosticType.error(
          "malformed-tables", "%s is not a description of tables: %s", "transpile the model again");

  /** Held so that its level lasts: the library would print what {@code unread} already says. */
  private static final Logger PARSER_LOG = Logger.getLogger(TextFormat.class.getName());

  /**
   * @throws ScullException if the text is no such description
   */
  public static DescribedTables parse(String text, String source) {
    TablesProto.PSParameter.Builder message = TablesProto.PSParameter.newBuilder();
    Optional<String> unread = Optional.empty();
    try {
      TextFormat.merge(text, message);
    } catch (TextFormat.ParseException strict) {
      PARSER_LOG.setLevel(java.util.logging.Level.SEVERE);
      unread = Optional.of(String.valueOf(strict.getMessage()));
      try {
        TextFormat.Parser.newBuilder()
            .setAllowUnknownFields(true)
            .build()
            .merge(text, message.clear());
      } catch (TextFormat.ParseException e) {
        throw new ScullException(MALFORMED.with(source, String.valueOf(e.getMessage())));
      }
    }
    return new DescribedTables(
        message.getServerParam().getDownpourServerParam().getDownpourTableParamList().stream()
            .map(DescribedTables::decode)
            .collect(toImmutableList()),
        unread);
  }

  private static DescribedTable decode(TablesProto.Table table) {
    TablesProto.Accessor accessor = table.getAccessor();
    boolean countsShows = accessor.getAccessorClass().equals(PaddleClasses.COUNTING_ACCESSOR);
    DescribedTable.Kind kind = kind(table.getTableClass(), accessor.getAccessorClass());
    Optional<ServerTable.RowRule> first = decode(accessor.getEmbedSgdParam());
    Optional<ServerTable.RowRule> others = decode(accessor.getEmbedxSgdParam());
    return new DescribedTable(
        table.getTableId(),
        kind,
        table.getCommon().getTableName(),
        table.getCommon().getName(),
        accessor.getFeaDim(),
        table.getCommon().getDimsCount() == 0 ? 0 : table.getCommon().getDims(0),
        accessor.getEmbedxDim()
            + (kind == DescribedTable.Kind.SPARSE ? RowLayout.leadingColumns(countsShows) : 0L),
        table.getShardNum(),
        countsShows,
        // Paddle's default, which this schema does not repeat.
        accessor.hasEmbedxThreshold() ? accessor.getEmbedxThreshold() : 10,
        first.isPresent() && others.isPresent()
            ? ImmutableList.of(first.get(), others.get())
            : ImmutableList.of(),
        startsAsZeros(accessor.getEmbedSgdParam()) && startsAsZeros(accessor.getEmbedxSgdParam()));
  }

  /** Paddle's default range is not 0. */
  private static boolean startsAsZeros(TablesProto.Rule rule) {
    return rule.getNaive().hasInitialRange() && rule.getNaive().getInitialRange() == 0;
  }

  private static DescribedTable.Kind kind(String table, String accessor) {
    if (table.equals(PaddleClasses.SPARSE_TABLE)
        && (accessor.equals(PaddleClasses.PLAIN_ACCESSOR)
            || accessor.equals(PaddleClasses.COUNTING_ACCESSOR))) {
      return DescribedTable.Kind.SPARSE;
    }
    if (!accessor.equals(PaddleClasses.MERGING_ACCESSOR)) {
      return DescribedTable.Kind.OTHER;
    }
    return switch (table) {
      case PaddleClasses.GEO_TABLE -> DescribedTable.Kind.GEO;
      case PaddleClasses.DENSE_TABLE -> DescribedTable.Kind.DENSE;
      default -> DescribedTable.Kind.OTHER;
    };
  }

  private static Optional<ServerTable.RowRule> decode(TablesProto.Rule rule) {
    TablesProto.Rule.Adam adam = rule.getAdam();
    return switch (rule.getName()) {
      case PaddleClasses.SGD_RULE ->
          Optional.of(new ServerTable.RowRule.Sgd(rule.getNaive().getLearningRate()));
      case PaddleClasses.ADAGRAD_RULE ->
          Optional.of(
              new ServerTable.RowRule.Adagrad(
                  rule.getAdagrad().getLearningRate(), rule.getAdagrad().getInitialG2Sum()));
      case PaddleClasses.ADAM_RULE ->
          Optional.of(
              new ServerTable.RowRule.Adam(
                  adam.getLearningRate(),
                  adam.getBeta1DecayRate(),
                  adam.getBeta2DecayRate(),
                  adam.getAdaEpsilon()));
      default -> Optional.empty();
    };
  }
}
