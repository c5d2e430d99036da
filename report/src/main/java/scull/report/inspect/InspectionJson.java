package scull.report.inspect;

import static scull.job.json.Json.object;

import com.google.common.collect.Maps;
import com.google.common.collect.Multiset;
import java.util.Map;
import scull.ir.TensorType;
import scull.job.json.Json;

/** An inspection as JSON. Every key is always there, with null for what is not known. */
public final class InspectionJson {
  private InspectionJson() {}

  public static String render(Inspection program) {
    return Json.write(
        object(
            "paddle_version", program.paddleVersion(),
            "op_count", program.opCount(),
            "var_count", program.varCount(),
            "blocks", program.blocks().stream().map(InspectionJson::block).toList(),
            "ops", tally(program.opTypes()),
            "parameter_bytes", program.parameterBytes(),
            "parameters_marked", program.parametersMarked(),
            "parameters",
                program.parameters().stream().map(p -> tensor(p, "bytes", p.bytes())).toList(),
            "tables", program.tables().stream().map(InspectionJson::table).toList(),
            "feeds",
                program.feeds().stream()
                    .map(feed -> tensor(feed, "lod_level", feed.type().map(TensorType::lodLevel)))
                    .toList(),
            "devices", tally(program.devices())));
  }

  private static Map<String, Object> block(Inspection.BlockSize block) {
    return object(
        "index", block.index(), "parent", block.parent(), "ops", block.ops(), "vars", block.vars());
  }

  private static Map<String, Object> table(Inspection.Table table) {
    return object(
        "name",
        table.name(),
        "rows",
        table.rows(),
        "width",
        table.width(),
        "lookups",
        table.lookups(),
        "remote",
        table.remote());
  }

  private static Map<String, Object> tensor(Inspection.Tensor tensor, String key, Object value) {
    return object(
        "name",
        tensor.name(),
        "dtype",
        tensor.type().map(type -> type.dataType().label()),
        "shape",
        tensor.type().map(TensorType::shape),
        key,
        value);
  }

  private static Map<String, Integer> tally(Multiset<String> counts) {
    return Maps.toMap(counts.elementSet(), counts::count);
  }
}
