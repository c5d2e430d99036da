package scull.job.json;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.core.util.DefaultIndenter;
import com.fasterxml.jackson.core.util.DefaultPrettyPrinter;
import com.fasterxml.jackson.core.util.Separators;
import com.google.common.base.Ascii;
import com.google.common.collect.ImmutableList;
import com.google.protobuf.ByteString;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.limit.Limit;
import scull.serialization.files.FailureReason;
import scull.serialization.files.InputFiles;

/**
 * JSON as plain maps, lists and scalars. Jackson's object mapper would double the start-up time.
 */
public final class Json {
  static final DiagnosticType MALFORMED =
      DiagnosticType.error(
          "malformed-json", "%s is not a JSON object: %s", "correct the file, or write it again");

  private static final JsonFactory FACTORY =
      JsonFactory.builder()
          .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
          // The JDK's own digits differ between its versions.
          .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
          .build();

  private Json() {}

  /** An object whose keys keep this order. An empty optional stands for null. */
  public static Map<String, Object> object(Object... keysAndValues) {
    Map<String, Object> object = new LinkedHashMap<>();
    for (int i = 0; i < keysAndValues.length; i += 2) {
      object.put((String) keysAndValues[i], keysAndValues[i + 1]);
    }
    return object;
  }

  public static String write(Object value) {
    StringWriter text = new StringWriter();
    print(text, value);
    return text.toString();
  }

  /** Like {@link #write}, as UTF-8, and without a copy as text. */
  public static ByteString encode(Object value) {
    ByteString.Output bytes = ByteString.newOutput();
    print(new OutputStreamWriter(bytes, UTF_8), value);
    return bytes.toByteString();
  }

  private static void print(Writer text, Object value) {
    try (JsonGenerator json = FACTORY.createGenerator(text)) {
      Separators separators =
          Separators.createDefaultInstance().withObjectFieldValueSpacing(Separators.Spacing.AFTER);
      json.setPrettyPrinter(
          new DefaultPrettyPrinter(separators).withObjectIndenter(new DefaultIndenter("  ", "\n")));
      write(json, value);
      json.writeRaw('\n');
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void write(JsonGenerator json, @Nullable Object value) throws IOException {
    if (value instanceof Map<?, ?> object) {
      json.writeStartObject();
      for (Map.Entry<?, ?> field : object.entrySet()) {
        json.writeFieldName(field.getKey().toString());
        write(json, field.getValue());
      }
      json.writeEndObject();
    } else if (value instanceof Collection<?> items) {
      json.writeStartArray();
      for (Object item : items) {
        write(json, item);
      }
      json.writeEndArray();
    } else if (value instanceof Optional<?> optional) {
      write(json, optional.orElse(null));
    } else if (value instanceof OptionalLong optional) {
      write(json, optional.isPresent() ? optional.getAsLong() : null);
    } else if (value instanceof OptionalDouble optional) {
      write(json, optional.isPresent() ? optional.getAsDouble() : null);
    } else if (value instanceof Enum<?> constant) {
      json.writeString(Ascii.toLowerCase(constant.name()));
    } else {
      json.writeObject(value);
    }
  }

  /** Reads an object. Numbers and booleans come as their text, and nulls are left out. */
  public static Map<String, Object> read(Path file) {
    return read(InputFiles.readDescription(file), file.toString());
  }

  /** Like {@link #read(Path)}, from the content of a file. */
  public static Map<String, Object> read(byte[] content, String file) {
    return read(content, file, false);
  }

  /** One object inside a file's, with its types. The rest may be large, and is not held. */
  public static Map<String, Object> readMember(Path file, String key) {
    try (JsonParser json = FACTORY.createParser(file.toFile())) {
      json.nextToken();
      while (json.nextToken() == JsonToken.FIELD_NAME) {
        boolean isWanted = json.currentName().equals(key);
        if (json.nextToken() == JsonToken.START_OBJECT && isWanted) {
          return readObject(json, file.toString(), true);
        }
        json.skipChildren();
      }
      throw new UsageException(MALFORMED.with(file, "it has no \"" + key + '"'));
    } catch (IOException e) {
      throw new UsageException(MALFORMED.with(file, FailureReason.of(e)));
    }
  }

  /** Values keep their types, so that they can be written again. A null is an empty optional. */
  static Map<String, Object> readTyped(byte[] content, String file) {
    return read(content, file, true);
  }

  private static Map<String, Object> read(byte[] content, String file, boolean typed) {
    try (JsonParser json = FACTORY.createParser(content)) {
      if (json.nextToken() != JsonToken.START_OBJECT) {
        throw new UsageException(MALFORMED.with(file, "it does not start with {"));
      }
      Map<String, Object> object = readObject(json, file, typed);
      if (json.nextToken() != null) {
        throw new UsageException(MALFORMED.with(file, "there is more after its closing }"));
      }
      return object;
    } catch (JsonProcessingException e) {
      throw new UsageException(
          MALFORMED
              .with(file, e.getOriginalMessage())
              .at(e.getLocation() == null ? "" : file + ":" + e.getLocation().getLineNr()));
    } catch (IOException e) {
      throw new UsageException(MALFORMED.with(file, FailureReason.of(e)));
    }
  }

  private static Map<String, Object> readObject(JsonParser json, String file, boolean typed)
      throws IOException {
    Map<String, Object> object = new LinkedHashMap<>();
    while (json.nextToken() == JsonToken.FIELD_NAME) {
      String key = json.currentName();
      if (json.nextToken() != JsonToken.VALUE_NULL || typed) {
        object.put(key, readValue(json, file, typed));
      }
    }
    return object;
  }

  private static Object readValue(JsonParser json, String file, boolean typed) throws IOException {
    Limit.DESCRIPTION_LEVELS.require(json.getParsingContext().getNestingDepth(), file);
    if (json.currentToken() == JsonToken.START_OBJECT) {
      return readObject(json, file, typed);
    }
    if (json.currentToken() != JsonToken.START_ARRAY) {
      return typed ? scalar(json) : json.getText();
    }
    List<Object> items = new ArrayList<>(2);
    while (json.nextToken() != JsonToken.END_ARRAY) {
      items.add(readValue(json, file, typed));
    }
    return items;
  }

  private static Object scalar(JsonParser json) throws IOException {
    return switch (json.currentToken()) {
      case VALUE_NUMBER_INT -> json.getLongValue();
      case VALUE_NUMBER_FLOAT -> json.getDoubleValue();
      case VALUE_TRUE, VALUE_FALSE -> json.getBooleanValue();
      case VALUE_NULL -> Optional.empty();
      default -> json.getText();
    };
  }

  /** The strings in a value: itself, its items, or its fields' values. */
  public static ImmutableList<String> strings(@Nullable Object value) {
    Collection<?> items =
        value instanceof Map<?, ?> object
            ? object.values()
            : value instanceof List<?> list ? list : Collections.singleton(value);
    return items.stream()
        .filter(String.class::isInstance)
        .map(String.class::cast)
        .collect(toImmutableList());
  }
}
