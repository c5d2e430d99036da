package scull.serialization.program;

import com.google.protobuf.CodedInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.regex.Pattern;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.encoding.Unicode;
import scull.ir.limit.ProgramLimits;
import scull.ir.text.TextForm;
import scull.serialization.files.InputFiles;

/** Tells a program's format from its content, and reads it. */
final class ProgramReader {
  private static final DiagnosticType NO_BLOCKS =
      DiagnosticType.error(
          "no-blocks",
          "%s holds no blocks, and every program has at least one",
          "check that it is a saved program, and not another protobuf message");

  private static final DiagnosticType DAMAGED =
      DiagnosticType.error(
          "damaged-program",
          "%s starts as a binary program, but is damaged further on",
          "copy it again in binary mode; changing its line ends or encoding breaks it");

  private static final Pattern PROTOBUF_TEXT =
      Pattern.compile("(?:\\s++|#.*+)*+(?:blocks|version|op_version_map)\\s*:?\\s*[{<\\[]");

  private static final int BLOCKS_TAG = 0x0a;
  private static final int BLOCK_INDEX_TAG = 0x08;
  private static final int SNIFFED_BYTES = 64;

  private final byte[] content;
  private final String source;

  private ProgramReader(byte[] content, String source) {
    this.content = content;
    this.source = source;
  }

  static Program read(byte[] content, String source) {
    ProgramReader reader = new ProgramReader(content, source);
    Program program = reader.isBinary() ? reader.binary() : reader.text();
    if (program.blocks().isEmpty()) {
      throw new UsageException(NO_BLOCKS.with(source));
    }
    ProgramLimits.require(program, source);
    return program;
  }

  /** The tag that opens a binary program is a line feed, so only what follows it can tell. */
  private boolean isBinary() {
    for (int i = 0; i < Math.min(content.length, SNIFFED_BYTES); i++) {
      byte b = content[i];
      if (b >= 0 && b < ' ' && b != '\t' && b != '\n' && b != '\r') {
        return !isUtf16();
      }
    }
    return content.length > 1 && content[0] == BLOCKS_TAG && content[1] < 0;
  }

  private boolean isUtf16() {
    int mark = content.length < 2 ? 0 : ByteBuffer.wrap(content).getChar();
    return mark == 0xFEFF || mark == 0xFFFE;
  }

  private Program binary() {
    WireCounts.requireWithinLimits(content, source);
    return decode(content);
  }

  private UsageException binaryFailure() {
    if (!opensWithBlock()) {
      return notAProgram("it is binary data of another kind");
    }
    CodedInputStream in = CodedInputStream.newInstance(content);
    try {
      in.skipMessage();
    } catch (IOException e) {
      // The library has one exception class for every fault.
      if (String.valueOf(e.getMessage()).contains("ended unexpectedly")) {
        return new UsageException(
            InputFiles.CUT_OFF.with(source, "it ends inside a field, at byte " + content.length));
      }
    }
    return new UsageException(DAMAGED.with(source));
  }

  private boolean opensWithBlock() {
    int lengthEnd = 1;
    while (lengthEnd < content.length && content[lengthEnd] < 0) {
      lengthEnd++;
    }
    return content[0] == BLOCKS_TAG
        && (lengthEnd + 1 >= content.length || content[lengthEnd + 1] == BLOCK_INDEX_TAG);
  }

  private Program text() {
    String text = Unicode.decode(content, source).replace("\r\n", "\n").replace('\r', '\n');
    if (text.isBlank()) {
      throw new UsageException(InputFiles.EMPTY.with(source));
    }
    if (TextForm.looksLikeTextForm(text)) {
      return TextForm.parse(text, source);
    }
    if (PROTOBUF_TEXT.matcher(text).lookingAt()) {
      return decode(ProtobufTextParser.parse(text, source).toByteArray());
    }
    ForeignFiles.refuseOtherText(text, source);
    if (source.endsWith(".scull")) {
      // The parser can say what is wrong with the first line.
      TextForm.parse(text, source);
      throw new UsageException(NO_BLOCKS.with(source));
    }
    throw notAProgram("its text opens like neither protobuf text nor Scull's text form");
  }

  private Program decode(byte[] saved) {
    Program program;
    try {
      program = ProgramDecoder.decode(saved, source);
    } catch (IOException e) {
      throw binaryFailure();
    }
    if (program.version().isEmpty()) {
      refuseCutBetweenBlocks(program);
    }
    return program;
  }

  /**
   * A file that is cut between two blocks still parses. It shows in that Paddle, which gives each
   * op a name scope, saves the version after the blocks, and in that an op runs a lost block.
   */
  private void refuseCutBetweenBlocks(Program program) {
    for (Op op : program.allOps().toList()) {
      for (int block : op.subBlocks()) {
        if (block >= program.blocks().size() && op.attribute("op_namescope").isPresent()) {
          throw new UsageException(
              InputFiles.CUT_OFF.with(
                  source, "it ends before block " + block + ", which a " + op.type() + " op runs"));
        }
      }
    }
  }

  private UsageException notAProgram(String reason) {
    return new UsageException(ForeignFiles.NOT_A_PROGRAM.with(source, reason));
  }
}
