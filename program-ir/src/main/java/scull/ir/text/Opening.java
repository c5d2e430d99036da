package scull.ir.text;

import com.google.common.base.CharMatcher;
import scull.ir.diagnostic.UsageException;

/** Tells the text form from other formats by its first statement. */
final class Opening {
  private static final int SAMPLE_LENGTH = 64;
  private static final CharMatcher BINARY =
      CharMatcher.inRange('\0', '\37').and(CharMatcher.noneOf("\t\r\n"));

  private Opening() {}

  static boolean isTextForm(String text) {
    // A binary ProgramDesc opens with a line break and a length, which may read as '#'.
    if (BINARY.matchesAnyOf(text.substring(0, Math.min(text.length(), SAMPLE_LENGTH)))) {
      return false;
    }
    Cursor in = new Cursor(text, "");
    in.skipBlankLines();
    if (ProgramParser.KEYWORDS.contains(in.peekKeyword())) {
      return true;
    }
    try {
      OpParser.outputsAndType(in);
      return in.at('(');
    } catch (UsageException notAnOp) {
      return false;
    }
  }
}
