package scull.report.text;

import com.google.common.base.CharMatcher;
import com.google.common.base.Strings;
import java.util.List;

/** Lays text out for a terminal. */
public final class Columns {
  private static final CharMatcher CONTROL = CharMatcher.javaIsoControl();

  private Columns() {}

  /** Indented lines with aligned cells. A row of one cell is a note, and sets no width. */
  public static String of(List<List<String>> rows) {
    return of("  ", rows);
  }

  /** Like {@link #of(List)}, with this before each line. */
  public static String of(String indent, List<List<String>> rows) {
    int[] widths = new int[rows.stream().mapToInt(List::size).max().orElse(0)];
    for (List<String> row : rows) {
      for (int i = 0; i < row.size() - 1; i++) {
        widths[i] = Math.max(widths[i], row.get(i).length());
      }
    }
    StringBuilder out = new StringBuilder();
    for (List<String> row : rows) {
      StringBuilder line = new StringBuilder(indent);
      for (int i = 0; i < row.size(); i++) {
        line.append(Strings.padEnd(printable(row.get(i)), widths[i], ' ')).append("  ");
      }
      out.append(line.toString().stripTrailing()).append('\n');
    }
    return out.toString();
  }

  /** A name from a program must not steer the terminal. */
  public static String printable(String text) {
    return CONTROL.replaceFrom(text, '?');
  }
}
