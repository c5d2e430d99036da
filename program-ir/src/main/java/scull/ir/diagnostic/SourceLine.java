package scull.ir.diagnostic;

import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import scull.ir.Op;

/** Finds the user's own line in the Python call stack that Paddle records on an op. */
public final class SourceLine {
  private static final Pattern FRAME = Pattern.compile("File \"(.*)\", line (\\d+)");
  private static final Pattern LIBRARY =
      Pattern.compile(
          "^<|(site|dist)-packages[/\\\\]|[/\\\\]lib[/\\\\]python[\\d.]+[/\\\\]|[/\\\\]paddle[/\\\\](base|fluid|static|nn|tensor|optimizer)[/\\\\]");

  private SourceLine() {}

  /** Such as {@code net.py:42}: the innermost frame outside installed packages. */
  public static Optional<String> of(Op op) {
    for (String entry : op.texts(Op.CALL_STACK).reverse()) {
      Matcher frame = FRAME.matcher(entry);
      if (frame.find() && !LIBRARY.matcher(frame.group(1)).find()) {
        String file = frame.group(1);
        int folderEnd = Math.max(file.lastIndexOf('/'), file.lastIndexOf('\\'));
        return Optional.of(file.substring(folderEnd + 1) + ":" + frame.group(2));
      }
    }
    return Optional.empty();
  }

  /** Such as {@code op 3 (lookup_table), built at net.py:42}. */
  public static String describe(int index, Op op) {
    return "op "
        + index
        + " ("
        + op.type()
        + ")"
        + of(op).map(line -> ", built at " + line).orElse("");
  }
}
