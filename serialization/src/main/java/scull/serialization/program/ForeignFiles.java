package scull.serialization.program;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.regex.Pattern;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;

/** Recognizes, from their first bytes, the files that are often mistaken for a program. */
final class ForeignFiles {
  static final DiagnosticType NOT_A_PROGRAM =
      DiagnosticType.error(
          "not-a-program",
          "%s is not a Paddle program: %s",
          "give a ProgramDesc, binary or text; program.desc.serialize_to_string() makes one");

  private static final DiagnosticType WEIGHTS =
      DiagnosticType.error(
          "weights-file",
          "%s holds weights (%s), not a program",
          "give the program that goes with them, usually main.pb, __model__ or a .pdmodel file");

  private static final DiagnosticType PIR =
      DiagnosticType.error(
          "pir-program",
          "%s is a Paddle 3 PIR program in JSON, where only a ProgramDesc will do",
          "import it first, with scull convert or Scull.read");

  private static final DiagnosticType SUMMARY =
      DiagnosticType.error(
          "program-summary",
          "%s is what print(program) shows, which leaves out much of the program",
          "save program.desc.serialize_to_string() or program.to_string(True) instead");

  private ForeignFiles() {}

  static void refuseWeights(byte[] head, String source) {
    if (isTensor(head)) {
      throw new UsageException(WEIGHTS.with(source, "saved Paddle tensors"));
    }
    if (head.length > 2 && head[0] == (byte) 0x80 && head[1] >= 2 && head[1] <= 5) {
      throw new UsageException(WEIGHTS.with(source, "a Python pickle, as paddle.save writes"));
    }
    if (new String(head, ISO_8859_1).startsWith("\u0093NUMPY")) {
      throw new UsageException(WEIGHTS.with(source, "a NumPy array"));
    }
  }

  static void refuseOtherText(String text, String source) {
    String start = text.stripLeading();
    if (start.startsWith("{ // block")) {
      throw new UsageException(SUMMARY.with(source));
    }
    if (start.startsWith("{")) {
      throw new UsageException(
          Pattern.compile("\"magic\"\\s*:\\s*\"pir\"").matcher(text).find()
              ? PIR.with(source)
              : NOT_A_PROGRAM.with(source, "it looks like JSON"));
    }
  }

  /** A tensor opens with a 32-bit version, 0, and a 64-bit count of LoD levels or of rows. */
  private static boolean isTensor(byte[] head) {
    if (head.length < 20) {
      return false;
    }
    ByteBuffer header = ByteBuffer.wrap(head).order(ByteOrder.LITTLE_ENDIAN);
    return header.getInt(0) == 0
        && header.getInt(8) == 0
        && !Arrays.equals(head, 0, 20, new byte[20], 0, 20);
  }
}
