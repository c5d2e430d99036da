package scull.ir.text;

import com.google.common.base.Ascii;
import com.google.common.collect.ImmutableList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import java.util.function.Supplier;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;

/** A position in the text. A line break ends a statement, except inside a bracketed list. */
final class Cursor {
  private static final DiagnosticType SYNTAX =
      DiagnosticType.error("text-syntax", "expected %s, but found %s", "%3$s");
  private static final DiagnosticType CUT_OFF =
      DiagnosticType.error(
          "text-cut-off",
          "the text ends too early: expected %s",
          "if the file was cut off, copy or write it again; otherwise %2$s");

  private static final int END = -1;
  private static final int LONGEST_SHOWN = 40;
  private static final char BYTE_ORDER_MARK = 0xfeff;

  private final String text;
  private final String sourceName;

  /** Slot names, attribute names and call stacks repeat on every op, so they are shared. */
  private final Map<String, String> seen = new HashMap<>();

  private int position;
  private int openLists;
  private int openBodies;

  Cursor(String text, String sourceName) {
    this.text = !text.isEmpty() && text.charAt(0) == BYTE_ORDER_MARK ? text.substring(1) : text;
    this.sourceName = sourceName;
  }

  /** Where the next token starts. */
  int mark() {
    skipSpace(openLists > 0);
    return position;
  }

  void skipBlankLines() {
    skipSpace(true);
  }

  boolean atEnd() {
    return charAt(mark()) == END;
  }

  boolean at(char symbol) {
    return charAt(mark()) == symbol;
  }

  boolean atStatementEnd() {
    return at('\n') || at('}') || atEnd();
  }

  boolean accept(char symbol) {
    boolean found = at(symbol);
    if (found) {
      position++;
    }
    return found;
  }

  boolean accept(String word) {
    int start = mark();
    boolean found = text.startsWith(word, start) && wordEnd(start) == start + word.length();
    if (found) {
      position += word.length();
    }
    return found;
  }

  void expect(char symbol, String help) {
    if (!accept(symbol)) {
      throw expected("\"" + symbol + "\"", help);
    }
  }

  /** The next word, or an empty string if something else is next. */
  String peekWord() {
    int start = mark();
    return text.substring(start, wordEnd(start));
  }

  String word() {
    String word = peekWord();
    position += word.length();
    return word;
  }

  /** The next word, unless what follows makes it an op's output, slot or type. */
  String peekKeyword() {
    int start = mark();
    String word = word();
    boolean partOfOp = at('=') || at(':') || at(',') || at('(');
    position = start;
    return partOfOp ? "" : word;
  }

  String name(String what, String help) {
    if (at('"')) {
      return string();
    }
    String word = word();
    if (word.isEmpty()) {
      throw expected(what, help);
    }
    return shared(word);
  }

  String string() {
    int start = mark();
    expect('"', "put the text in double quotes");
    StringBuilder value = new StringBuilder();
    for (int c = charAt(position); c != '"'; c = charAt(position)) {
      if (c == END || c == '\n') {
        throw expectedAt(
            position,
            "the closing quote of the string that starts in column " + column(start),
            "close the string on its line, and write a line break in it as \\n");
      }
      position++;
      value.append(c == '\\' ? escape() : (char) c);
    }
    position++;
    return shared(value.toString());
  }

  /** Items between brackets, with commas between them and perhaps after the last. */
  <T> ImmutableList<T> list(char open, char close, String help, Supplier<T> item) {
    expect(open, help);
    openLists++;
    ImmutableList.Builder<T> items = ImmutableList.builder();
    while (!accept(close)) {
      items.add(item.get());
      if (!accept(',') && !at(close)) {
        throw expected("\",\" or \"" + close + "\"", help);
      }
    }
    openLists--;
    return items.build();
  }

  /** Statements between braces. */
  void body(String owner, String help, Runnable statement) {
    expect('{', help);
    openBodies++;
    for (skipBlankLines(); !accept('}'); skipBlankLines()) {
      if (atEnd()) {
        throw expected("the \"}\" that closes " + owner, "add the brace");
      }
      statement.run();
    }
    openBodies--;
  }

  UsageException expected(String what, String help) {
    return expectedAt(mark(), what, help);
  }

  UsageException expectedAt(int start, String what, String help) {
    // Within brackets, a last word that makes no sense is most likely half of one.
    boolean cutOff =
        start >= text.length()
            || (openLists + openBodies > 0 && text.substring(wordEnd(start)).isBlank());
    return errorAt(
        start, cutOff ? CUT_OFF.with(what, help) : SYNTAX.with(what, describe(start), help));
  }

  UsageException errorAt(int start, Diagnostic diagnostic) {
    long line = 1 + text.chars().limit(start).filter(c -> c == '\n').count();
    return new UsageException(diagnostic.at(sourceName + ":" + line + ":" + column(start)));
  }

  private char escape() {
    int start = position - 1;
    int letter = charAt(position++);
    int simple = "\"\\nrt".indexOf(letter);
    if (simple >= 0) {
      return "\"\\\n\r\t".charAt(simple);
    }
    int digitsEnd = position;
    while (digitsEnd < position + 4 && HexFormat.isHexDigit(charAt(digitsEnd))) {
      digitsEnd++;
    }
    if (letter != 'u' || digitsEnd < position + 4) {
      throw expectedAt(
          digitsEnd >= text.length() ? text.length() : start,
          "an escape",
          "write \\\\, \\\", \\n, \\r, \\t, or \\u and four hex digits");
    }
    position = digitsEnd;
    return (char) HexFormat.fromHexDigits(text, digitsEnd - 4, digitsEnd);
  }

  private String describe(int start) {
    if (charAt(start) == '\n') {
      return "the end of the line";
    }
    if (charAt(start) == '"') {
      return "a quoted string";
    }
    int end = Math.max(wordEnd(start), text.offsetByCodePoints(start, 1));
    return Spelling.quoted(Ascii.truncate(text.substring(start, end), LONGEST_SHOWN, "..."));
  }

  private int column(int start) {
    return 1 + text.codePointCount(text.lastIndexOf('\n', start - 1) + 1, start);
  }

  private void skipSpace(boolean acrossLines) {
    while (true) {
      int c = charAt(position);
      if (c == '#') {
        int lineEnd = text.indexOf('\n', position);
        position = lineEnd < 0 ? text.length() : lineEnd;
      } else if (c == ' ' || c == '\t' || c == '\r' || (c == '\n' && acrossLines)) {
        position++;
      } else {
        return;
      }
    }
  }

  private int wordEnd(int start) {
    int end = start;
    while (end < text.length() && Spelling.WORD.matches(text.charAt(end))) {
      end++;
    }
    return end;
  }

  private int charAt(int index) {
    return index < text.length() ? text.charAt(index) : END;
  }

  private String shared(String value) {
    String earlier = seen.putIfAbsent(value, value);
    return earlier == null ? value : earlier;
  }
}
