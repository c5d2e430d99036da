package scull.report.html;

import static scull.report.html.Html.tag;

import java.util.List;

/** A list of names, of which all but the first few open on demand. */
final class Names {
  private static final int SHOWN = 4;

  private Names() {}

  static Html list(List<String> names) {
    return names.size() <= SHOWN
        ? tag("span.names", String.join(", ", names))
        : tag(
            "details.names",
            tag(
                "summary",
                String.join(", ", names.subList(0, SHOWN - 1)),
                " ",
                tag("span.more", "and " + (names.size() - SHOWN + 1) + " more")),
            String.join(", ", names.subList(SHOWN - 1, names.size())));
  }
}
