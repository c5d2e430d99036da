package scull.report.html;

import com.google.common.html.HtmlEscapers;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import scull.report.text.Columns;

/** Markup. A string gets in only through escaping, so no name from a program can become a tag. */
final class Html {
  private static final Pattern TAG = Pattern.compile("([a-z][a-z0-9]*)(?:\\.([a-z -]+))?");

  private final String markup;

  private Html(String markup) {
    this.markup = markup;
  }

  /**
   * @param selector such as {@code div} or {@code div.card wide}
   * @param children markup, lists, streams and optionals of it, and anything else as text
   */
  static Html tag(String selector, Object... children) {
    return styled(selector, "", children);
  }

  static Html styled(String selector, String style, Object... children) {
    Matcher parts = TAG.matcher(selector);
    if (!parts.matches()) {
      throw new IllegalArgumentException(selector);
    }
    StringBuilder out = new StringBuilder("<").append(parts.group(1));
    if (parts.group(2) != null) {
      out.append(" class=\"").append(parts.group(2)).append('"');
    }
    if (!style.isEmpty()) {
      out.append(" style=\"").append(escaped(style)).append('"');
    }
    out.append('>');
    append(List.of(children), out);
    return new Html(out.append("</").append(parts.group(1)).append('>').toString());
  }

  private static void append(Object child, StringBuilder out) {
    if (child instanceof Html html) {
      out.append(html.markup);
    } else if (child instanceof List<?> children) {
      children.forEach(each -> append(each, out));
    } else if (child instanceof Stream<?> children) {
      children.forEachOrdered(each -> append(each, out));
    } else if (child instanceof Optional<?> optional) {
      optional.ifPresent(each -> append(each, out));
    } else {
      out.append(escaped(Columns.printable(child.toString())));
    }
  }

  private static String escaped(String text) {
    return HtmlEscapers.htmlEscaper().escape(text);
  }

  @Override
  public String toString() {
    return markup;
  }
}
