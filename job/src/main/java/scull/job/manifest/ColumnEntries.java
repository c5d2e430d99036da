package scull.job.manifest;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static scull.job.json.Json.object;

import com.google.common.base.Ascii;
import com.google.common.base.Enums;
import java.util.Map;
import scull.job.json.Fields;
import scull.plan.spec.ColumnSpec;
import scull.plan.spec.CsvSpec;

/** The settings {@code columns} and {@code csv}, as every manifest holds them. */
public final class ColumnEntries {
  private ColumnEntries() {}

  public static ColumnSpec column(Fields column) {
    return new ColumnSpec(
        column.texts("from"),
        column.optional("encode", (it, key) -> it.constant(key, ColumnSpec.Encode.class)),
        column.optional("split", Fields::text),
        column.texts("transform").stream()
            .map(
                name ->
                    Enums.getIfPresent(ColumnSpec.Transform.class, Ascii.toUpperCase(name))
                        .toJavaUtil()
                        .orElseThrow(() -> column.wrong("transform", "a list of transforms")))
            .collect(toImmutableList()),
        column.optional("missing", Fields::text),
        column.named("map", Fields::integer),
        column.optional("buckets", Fields::integer),
        column.numbers("boundaries"),
        column.optional("min_count", Fields::integer),
        column.optional("size", Fields::integer),
        column.optional("shared", Fields::text),
        column.optional("pad", Fields::integer),
        column.optional("cut", (it, key) -> it.constant(key, ColumnSpec.Cut.class)));
  }

  static Map<String, Object> json(ColumnSpec column) {
    return object(
        "from", column.from(),
        "encode", column.encode(),
        "split", column.split(),
        "transform", column.transform(),
        "missing", column.missing(),
        "map", column.map(),
        "buckets", column.buckets(),
        "boundaries", column.boundaries(),
        "min_count", column.minCount(),
        "size", column.size(),
        "shared", column.shared(),
        "pad", column.pad(),
        "cut", column.cut());
  }

  static CsvSpec csv(Fields csv) {
    return new CsvSpec(
        csv.texts("names"),
        csv.optional("separator", Fields::text),
        csv.texts("missing"),
        csv.optional("decimal", Fields::text),
        csv.optional("encoding", Fields::text),
        csv.flag("quoted"));
  }

  public static Map<String, Object> json(CsvSpec csv) {
    return object(
        "names", csv.names(),
        "separator", csv.separator(),
        "missing", csv.missing(),
        "decimal", csv.decimal(),
        "encoding", csv.encoding(),
        "quoted", csv.quoted());
  }
}
