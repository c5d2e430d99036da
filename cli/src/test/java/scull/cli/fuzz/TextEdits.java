package scull.cli.fuzz;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.google.common.collect.ImmutableList;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** Damages one value of a manifest or of a protobuf text, and leaves its syntax whole. */
record TextEdits(Choices choices) {
  private static final ImmutableList<String> VALUES =
      ImmutableList.of(
          "0",
          "1",
          "2",
          "3",
          "-1",
          "10000",
          "2147483647",
          "4294967296",
          "9223372036854775807",
          "-9223372036854775808",
          "1e999",
          "0.5",
          "true",
          "false",
          "null",
          "[]",
          "{}",
          "[{}]",
          "[\"\"]",
          "\"\"",
          "\"/\"",
          "\"../x\"",
          "\"\\u0000\"",
          "\"%s\"",
          "\"sync\"",
          "\"geo\"",
          "\"half-async\"",
          "\"classic\"",
          "\"tables\"",
          "\"ctr\"",
          "\"input\"",
          "\"job.json\"");
  private static final Pattern SCALAR =
      Pattern.compile(
          "\"[^\"\\n]*+\"(?!:)|(?<=[ \\[])(?:-?\\d[\\d.eE-]*+|true|false|null)(?=[,\\s\\]])");
  private static final JsonMapper MAPPER = new JsonMapper();

  String json(String text) {
    try {
      JsonNode root = MAPPER.readTree(text);
      List<JsonNode> containers = new ArrayList<>();
      collect(root, containers);
      if (!containers.isEmpty()) {
        edit(choices.of(containers), containers);
      }
      return root.toString();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  String protobuf(String text) {
    List<MatchResult> scalars = SCALAR.matcher(text).results().toList();
    if (scalars.isEmpty() || choices.flag()) {
      return String.join("\n", choices.edit(text.lines().toList(), line -> ""));
    }
    MatchResult old = choices.of(scalars);
    String value = choices.flag() ? choices.of(scalars).group() : choices.of(VALUES);
    return text.substring(0, old.start()) + value + text.substring(old.end());
  }

  private void edit(JsonNode container, List<JsonNode> containers) throws IOException {
    JsonNode value =
        choices.below(4) == 1
            ? choices.of(ImmutableList.copyOf(choices.of(containers))).deepCopy()
            : MAPPER.readTree(choices.of(VALUES));
    if (container instanceof ObjectNode object) {
      object.set(choices.of(ImmutableList.copyOf(object.fieldNames())), value);
    } else if (container instanceof ArrayNode array) {
      List<JsonNode> items = choices.edit(ImmutableList.copyOf(array), old -> value);
      array.removeAll().addAll(items);
    }
  }

  private static void collect(JsonNode node, List<JsonNode> containers) {
    if (!node.isEmpty()) {
      containers.add(node);
      node.forEach(child -> collect(child, containers));
    }
  }
}
