package scull.serialization.program;

import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableMap;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.google.protobuf.TextFormat;
import com.google.protobuf.TextFormatParseInfoTree;
import java.util.HexFormat;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.serialization.files.InputFiles;
import scull.serialization.proto.FrameworkProto.ProgramDesc;

/** Parses a program in protobuf text, as any Paddle or {@link ProtobufTextPrinter} prints it. */
final class ProtobufTextParser {
  private static final DiagnosticType SYNTAX =
      DiagnosticType.error(
          "protobuf-text",
          "%s is not valid protobuf text for a program: %s",
          "correct that line; if it is a field of a newer Paddle, use the binary program instead");

  private static final ImmutableMap<String, String> RENAMED_IN_PADDLE_3 =
      ImmutableMap.of(
          "DENSE_TENSOR", "LOD_TENSOR",
          "DENSE_TENSOR_ARRAY", "LOD_TENSOR_ARRAY",
          "dense_tensor", "lod_tensor",
          "legacy_lod_level", "lod_level");

  private static final String STRING_OR_COMMENT =
      "\"(?:[^\"\\\\\\n]++|\\\\.)*+\"|'(?:[^'\\\\\\n]++|\\\\.)*+'|#.*";
  private static final Pattern RENAMED =
      Pattern.compile(
          STRING_OR_COMMENT + "|\\b(" + String.join("|", RENAMED_IN_PADDLE_3.keySet()) + ")\\b");
  private static final Pattern BRACE = Pattern.compile(STRING_OR_COMMENT + "|([{<])|([}>])");
  private static final Pattern UNKNOWN_FIELDS =
      Pattern.compile("([^\"'#]*)" + ProtobufTextPrinter.UNKNOWN_FIELDS + "(.*)");

  private final String source;

  /** The hexadecimal of the comments that still await their message, by line from 0. */
  private final NavigableMap<Integer, String> unknownFields = new TreeMap<>();

  private ProtobufTextParser(String source) {
    this.source = source;
  }

  static ProgramDesc parse(String text, String source) {
    return new ProtobufTextParser(source).program(withPaddle2Names(text));
  }

  private ProgramDesc program(String text) {
    ProgramDesc.Builder program = ProgramDesc.newBuilder();
    if (text.contains(ProtobufTextPrinter.UNKNOWN_FIELDS)) {
      collectUnknownFields(text, program);
    }
    TextFormatParseInfoTree.Builder lines = TextFormatParseInfoTree.builder();
    TextFormat.Parser.Builder parser = TextFormat.Parser.newBuilder();
    if (!unknownFields.isEmpty()) {
      parser.setParseInfoTreeBuilder(lines);
    }
    try {
      parser.build().merge(text, program);
    } catch (TextFormat.ParseException e) {
      throw failure(text, e);
    }
    if (!unknownFields.isEmpty()) {
      attachUnknownFields(program, lines.build());
    }
    if (!unknownFields.isEmpty()) {
      throw invalid(unknownFields.firstKey() + 1, "no message opens beside these unknown fields");
    }
    return program.build();
  }

  private static String withPaddle2Names(String text) {
    if (RENAMED_IN_PADDLE_3.keySet().stream().noneMatch(text::contains)) {
      return text;
    }
    StringBuilder renamed = new StringBuilder(text.length());
    Matcher token = RENAMED.matcher(text);
    while (token.find()) {
      if (token.start(1) >= 0) {
        token.appendReplacement(renamed, RENAMED_IN_PADDLE_3.get(token.group(1)));
      }
    }
    return token.appendTail(renamed).toString();
  }

  private void collectUnknownFields(String text, Message.Builder program) {
    int number = 0;
    for (String line : Splitter.on('\n').split(text)) {
      if (line.contains(ProtobufTextPrinter.UNKNOWN_FIELDS)) {
        Matcher comment = UNKNOWN_FIELDS.matcher(line);
        if (comment.matches() && comment.group(1).isBlank()) {
          merge(comment.group(2), number, program);
        } else if (comment.matches()) {
          unknownFields.put(number, comment.group(2));
        }
      }
      number++;
    }
  }

  private void attachUnknownFields(Message.Builder message, TextFormatParseInfoTree lines) {
    for (FieldDescriptor field : message.getAllFields().keySet()) {
      if (field.getJavaType() != FieldDescriptor.JavaType.MESSAGE) {
        continue;
      }
      List<TextFormatParseInfoTree> trees = lines.getNestedTrees(field);
      for (int i = 0; i < Math.min(trees.size(), lines.getLocations(field).size()); i++) {
        Message.Builder nested =
            field.isRepeated()
                ? message.getRepeatedFieldBuilder(field, i)
                : message.getFieldBuilder(field);
        attachUnknownFields(nested, trees.get(i));
        int line = lines.getLocation(field, i).getLine();
        String hex = unknownFields.remove(line);
        if (hex != null) {
          merge(hex, line, nested);
        }
      }
    }
  }

  private void merge(String hex, int line, Message.Builder message) {
    try {
      message.mergeFrom(HexFormat.of().parseHex(hex.strip()));
    } catch (InvalidProtocolBufferException | IllegalArgumentException e) {
      throw invalid(line + 1, "the comment does not hold protobuf fields in hexadecimal");
    }
  }

  private UsageException failure(String text, TextFormat.ParseException e) {
    int depth = 0;
    for (Matcher token = BRACE.matcher(text); token.find(); ) {
      depth += token.start(1) >= 0 ? 1 : token.start(2) >= 0 ? -1 : 0;
    }
    if (depth > 0 && e.getLine() >= text.stripTrailing().lines().count()) {
      return new UsageException(InputFiles.CUT_OFF.with(source, "it ends before a closing brace"));
    }
    String problem = String.valueOf(e.getMessage()).replaceFirst("^\\d+:\\d+: ", "");
    if (problem.startsWith("Input contains unknown fields")) {
      problem = problem.lines().skip(1).findFirst().orElse("").replaceFirst(".*\\.", "");
      problem = "there is no field \"" + problem + "\" here";
    }
    return invalid(e.getLine(), problem);
  }

  private UsageException invalid(int line, String problem) {
    return new UsageException(SYNTAX.with(source, problem).at(source + ":" + line));
  }
}
