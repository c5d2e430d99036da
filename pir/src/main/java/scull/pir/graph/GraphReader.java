package scull.pir.graph;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.io.JsonEOFException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.limit.Limit;

/** Walks the JSON of a PIR file, and holds only one op of it at a time. */
final class GraphReader {
  private static final DiagnosticType DAMAGED =
      DiagnosticType.error(
          "damaged-pir",
          "%s is a damaged PIR program: %s",
          "copy it again, or save it again with paddle.jit.save or paddle.core.serialize_pir_program");

  private static final JsonFactory FACTORY = new JsonFactory();
  private static final int LEAST_OP_BYTES = "{'#':'','I':[],'O':[]},".length();
  private static final String HEADER = "base_code";
  private static final String PROGRAM = "program";

  /** The way from the program to its ops. Each list on it, but the last, has one entry. */
  private static final List<String> PATH = List.of("regions", "blocks", "ops");

  private final JsonParser json;
  private final String source;
  private final GraphBuilder builder;
  private final boolean builds;
  private boolean hasOps;

  /**
   * @param builds if not, it only counts the ops, and needs no memory for them
   */
  private GraphReader(byte[] content, String source, boolean builds) throws IOException {
    this.json = FACTORY.createParser(content);
    this.builds = builds;
    this.source = source;
    this.builder = new GraphBuilder(source);
  }

  static boolean opens(byte[] content) {
    try (JsonParser json = FACTORY.createParser(content)) {
      if (json.nextToken() != JsonToken.START_OBJECT) {
        return false;
      }
      String key = json.nextFieldName();
      return HEADER.equals(key) || PROGRAM.equals(key);
    } catch (IOException e) {
      return false;
    }
  }

  static Graph read(byte[] content, String source) {
    try {
      if (content.length > LEAST_OP_BYTES * Limit.OPS.most()) {
        new GraphReader(content, source, false).file();
      }
      return new GraphReader(content, source, true).file();
    } catch (JsonEOFException e) {
      throw new UsageException(DAMAGED.with(source, "it is cut off"));
    } catch (JsonProcessingException e) {
      throw new UsageException(DAMAGED.with(source, e.getOriginalMessage()));
    } catch (IOException | Damage e) {
      throw new UsageException(DAMAGED.with(source, String.valueOf(e.getMessage())));
    }
  }

  private Graph file() throws IOException {
    Map<?, ?> header = Map.of();
    json.nextToken();
    for (String key = json.nextFieldName(); key != null; key = json.nextFieldName()) {
      json.nextToken();
      switch (key) {
        case HEADER -> header = Damage.object(value(), HEADER);
        case PROGRAM -> descend(0);
        default -> json.skipChildren();
      }
    }
    if (json.nextToken() != null) {
      throw new Damage("there is more after its closing }");
    }
    if (!"pir".equals(header.get("magic")) || !hasOps) {
      throw new Damage(hasOps ? "its base_code does not say \"pir\"" : "it has no list of ops");
    }
    return new Graph(
        source,
        Damage.whole(header.get("version"), "its version"),
        !Boolean.FALSE.equals(header.get("trainable")),
        builder.nodes());
  }

  private void descend(int depth) throws IOException {
    String wanted = PATH.get(depth);
    if (json.currentToken() != JsonToken.START_OBJECT) {
      throw new Damage("it has no list of " + wanted);
    }
    for (String key = json.nextFieldName(); key != null; key = json.nextFieldName()) {
      if (json.nextToken() != JsonToken.START_ARRAY || !key.equals(wanted)) {
        json.skipChildren();
      } else if (depth == PATH.size() - 1) {
        ops();
      } else {
        while (json.nextToken() != JsonToken.END_ARRAY) {
          descend(depth + 1);
        }
      }
    }
  }

  private void ops() throws IOException {
    if (hasOps) {
      throw new Damage("it has several lists of ops");
    }
    hasOps = true;
    for (int index = 0; json.nextToken() != JsonToken.END_ARRAY; index++) {
      Limit.OPS.require(index + 1, source);
      if (!builds) {
        json.skipChildren();
        continue;
      }
      try {
        builder.add(index, Damage.object(value(), "the op"));
      } catch (Damage e) {
        throw new Damage("in op " + index + ", " + e.getMessage());
      }
    }
  }

  private Object value() throws IOException {
    Limit.DESCRIPTION_LEVELS.require(json.getParsingContext().getNestingDepth(), source);
    return switch (json.currentToken()) {
      case START_OBJECT -> object();
      case START_ARRAY -> list();
      case VALUE_NUMBER_INT -> json.getLongValue();
      case VALUE_NUMBER_FLOAT -> json.getDoubleValue();
      case VALUE_TRUE, VALUE_FALSE -> json.getBooleanValue();
      case VALUE_NULL -> List.of();
      default -> json.getText();
    };
  }

  /** The blocks of a branch or a loop are passed over, since the op is refused as a whole. */
  private Map<String, Object> object() throws IOException {
    Map<String, Object> object = new HashMap<>(8);
    for (String key = json.nextFieldName(); key != null; key = json.nextFieldName()) {
      json.nextToken();
      if (key.equals(GraphBuilder.REGIONS)) {
        json.skipChildren();
        object.put(key, true);
      } else {
        object.put(key, value());
      }
    }
    return object;
  }

  private List<Object> list() throws IOException {
    List<Object> items = new ArrayList<>(4);
    while (json.nextToken() != JsonToken.END_ARRAY) {
      items.add(value());
    }
    return items;
  }
}
