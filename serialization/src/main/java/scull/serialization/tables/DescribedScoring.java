package scull.serialization.tables;

import static com.google.common.collect.ImmutableMap.toImmutableMap;

import com.google.common.collect.ImmutableMap;
import com.google.protobuf.TextFormat;
import scull.ir.diagnostic.ScullException;
import scull.serialization.proto.TablesProto;

/** How a tables.pbtxt has a sparse table admit and drop rows. */
public record DescribedScoring(int embedxThreshold, ServerTable.Scoring scoring) {
  /**
   * By table id.
   *
   * @throws ScullException if the text is not a description as Scull writes them
   */
  public static ImmutableMap<Long, DescribedScoring> parse(String text, String source) {
    TablesProto.PSParameter.Builder message = TablesProto.PSParameter.newBuilder();
    try {
      TextFormat.merge(text, message);
    } catch (TextFormat.ParseException e) {
      throw new ScullException(
          DescribedTables.MALFORMED.with(source, String.valueOf(e.getMessage())));
    }
    return message.getServerParam().getDownpourServerParam().getDownpourTableParamList().stream()
        .filter(table -> table.getTableClass().equals(PaddleClasses.SPARSE_TABLE))
        .collect(
            toImmutableMap(
                TablesProto.Table::getTableId,
                table -> of(table.getAccessor()),
                (first, second) -> first));
  }

  private static DescribedScoring of(TablesProto.Accessor accessor) {
    TablesProto.Scoring scoring = accessor.getCtrAccessorParam();
    return new DescribedScoring(
        accessor.getEmbedxThreshold(),
        new ServerTable.Scoring(
            scoring.getNonclkCoeff(),
            scoring.getClickCoeff(),
            scoring.getShowClickDecayRate(),
            scoring.getDeleteThreshold(),
            scoring.getDeleteAfterUnseenDays()));
  }
}
