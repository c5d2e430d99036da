package scull.serialization.program;

import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Message;
import com.google.protobuf.MessageOrBuilder;
import com.google.protobuf.TextFormat;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import scull.ir.spelling.Decimals;

/**
 * Prints protobuf text that Paddle's own parser accepts, without losing unknown fields.
 *
 * <p>The library prints those by number, which is ambiguous and which no parser reads back. Here
 * their wire bytes go in a comment on the line that opens their message. The library also leaves
 * the digits of numbers to the JDK.
 */
public final class ProtobufTextPrinter {
  static final String UNKNOWN_FIELDS = "# unknown fields: ";

  private final StringBuilder out = new StringBuilder();

  private ProtobufTextPrinter() {}

  public static String print(MessageOrBuilder message) {
    ProtobufTextPrinter printer = new ProtobufTextPrinter();
    try {
      printer.fields(message, "");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    if (printer.unknownFields(message, "")) {
      printer.out.append('\n');
    }
    return printer.out.toString();
  }

  private void fields(MessageOrBuilder message, String indent) throws IOException {
    for (Map.Entry<FieldDescriptor, Object> entry : message.getAllFields().entrySet()) {
      FieldDescriptor field = entry.getKey();
      for (Object value :
          field.isRepeated() ? (List<?>) entry.getValue() : List.of(entry.getValue())) {
        out.append(indent).append(field.getName());
        if (value instanceof Message nested) {
          out.append(" {");
          unknownFields(nested, "  ");
          out.append('\n');
          fields(nested, indent + "  ");
          out.append(indent).append('}');
        } else if (value instanceof Float number) {
          out.append(": ").append(Decimals.of(number.floatValue()));
        } else if (value instanceof Double number) {
          out.append(": ").append(Decimals.of(number.doubleValue()));
        } else {
          TextFormat.printer().printFieldValue(field, value, out.append(": "));
        }
        out.append('\n');
      }
    }
  }

  private boolean unknownFields(MessageOrBuilder message, String gap) {
    if (message.getUnknownFields().isEmpty()) {
      return false;
    }
    out.append(gap).append(UNKNOWN_FIELDS);
    HexFormat.of().formatHex(out, message.getUnknownFields().toByteArray());
    return true;
  }
}
