package scull.pir;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Writes small PIR files. Every value is a float32 tensor, and is known by its number. */
final class PirFile {
  private final List<String> ops = new ArrayList<>();
  private int values;

  int feed(String name) {
    return op("data", Map.of("name", name), "-1, 2");
  }

  int parameter(String name) {
    ops.add("{'#':'p','A':[0,1,1,'%s'],'O':%s,'OA':[1,0,1]}".formatted(name, result("2")));
    return values;
  }

  int state(String name) {
    op("data", Map.of("name", name), "");
    return extendLast("'OA':[{'N':'persistable','AT':{'D':[{'D':true}]}}]");
  }

  int constant(double value) {
    return op("full", Map.of("value", value, "shape", List.of(1)), "1");
  }

  int list(int... entries) {
    op("combine", entries);
    ops.add(ops.remove(ops.size() - 1).replace("1.combine", "0.combine"));
    return values;
  }

  int scale(int x, double factor) {
    return op("scale", Map.of("bias", 0.0, "bias_after_scale", true), "2", x, constant(factor));
  }

  @CanIgnoreReturnValue
  int op(String type, int... operands) {
    return op(type, Map.of(), "-1, 2", operands);
  }

  @CanIgnoreReturnValue
  int op(String type, Map<String, ?> attributes, String shape, int... operands) {
    ops.add(
        "{'#':'1.%s','A':[%s],'I':[%s],'O':[%s]}"
            .formatted(
                type,
                attributes.entrySet().stream()
                    .map(
                        each ->
                            "{'N':'%s','AT':{'D':%s}}"
                                .formatted(each.getKey(), json(each.getValue())))
                    .collect(joining(",")),
                Arrays.stream(operands)
                    .mapToObj(each -> "{'%':" + each + "}")
                    .collect(joining(",")),
                result(shape)));
    return values;
  }

  @CanIgnoreReturnValue
  int extendLast(String field) {
    ops.add("{" + field + "," + ops.remove(ops.size() - 1).substring(1));
    return values;
  }

  String text() {
    return "{'base_code':{'magic':'pir','version':4},'program':{'regions':[{'blocks':[{'ops':[%s]}]}]}}"
        .formatted(String.join(",", ops))
        .replace('\'', '"');
  }

  Imported read() {
    return read(text());
  }

  static Imported read(String text) {
    return Imported.read(text.getBytes(UTF_8), "main.json");
  }

  private String result(String shape) {
    return "{'%%':%d,'TT':{'#':'0.t_dtensor','D':[{'#':'0.t_f32'},[%s]]}}"
        .formatted(++values, shape);
  }

  private static String json(Object value) {
    return value instanceof String ? "'" + value + "'" : value.toString();
  }
}
