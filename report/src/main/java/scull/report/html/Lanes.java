package scull.report.html;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;
import static scull.report.explain.Folding.bytes;
import static scull.report.html.Html.styled;
import static scull.report.html.Html.tag;

import com.google.common.base.Ascii;
import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.diagnostic.Wording;
import scull.ir.text.TextForm;
import scull.report.explain.Explanation;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Link;
import scull.report.explain.Explanation.Message;
import scull.report.explain.Explanation.OpGroup;
import scull.report.explain.Explanation.Placed;
import scull.report.explain.Explanation.Section;

/** The picture of a step: a lane for each role, arrows between them, and under them their ops. */
record Lanes(Explanation job) {
  private static final double THINNEST = 1.5;
  private static final double THICKEST = 14;

  /** What every op carries, and the page says in other ways. */
  private static final ImmutableSet<String> BOOKKEEPING =
      ImmutableSet.of(Op.CALL_STACK, Op.ROLE_VARS, OpRole.ATTRIBUTE, "op_namescope");

  Html picture() {
    List<Html> cells = new ArrayList<>();
    Map<String, Integer> columns = new HashMap<>();
    int links = job.links().size();
    // A lane is two columns wide, so that an arrow can start at its middle.
    for (Lane lane : job.lanes()) {
      int middle = 2 * columns.size() + 2;
      columns.put(lane.name(), middle);
      String across = "grid-column:" + (middle - 1) + "/span 2;";
      String kind = Ascii.toLowerCase(lane.kind().name());
      cells.add(styled("div.lane " + kind, across + "grid-row:1/span " + (links + 2)));
      cells.add(styled("div.head " + kind, across + "grid-row:1", head(lane)));
      cells.add(styled("div.body", across + "grid-row:" + (links + 2), body(lane)));
    }
    double most = job.links().stream().mapToDouble(Link::bytes).max().orElse(0);
    for (int row = 0; row < links; row++) {
      Link link = job.links().get(row);
      int from = requireNonNull(columns.get(link.from()));
      int to = requireNonNull(columns.get(link.to()));
      double weight = Math.max(THINNEST, most > 0 ? THICKEST * link.bytes() / most : 0);
      cells.add(
          styled(
              "details.link "
                  + (from < to ? "right" : "left")
                  + (link.largest() > (double) link.limit() ? " over" : ""),
              String.format(
                  Locale.ROOT,
                  "grid-row:%d;grid-column:%d/%d;--weight:%.1fpx",
                  row + 2,
                  Math.min(from, to),
                  Math.max(from, to),
                  weight),
              link(link)));
    }
    return tag("div.scroll", styled("div.lanes", "--lanes:" + job.lanes().size(), cells));
  }

  private static List<Html> head(Lane lane) {
    return List.of(
        tag("b", lane.name()),
        tag(
            "span",
            (lane.processes() > 1 ? "×" + lane.processes() + " · " : "")
                + lane.device()
                + " · "
                + bytes(lane.bytes())
                + (lane.processes() > 1 ? " each" : "")));
  }

  private static List<Html> link(Link link) {
    return List.of(
        tag(
            "summary",
            tag(
                "span.label",
                tag("b", bytes(link.bytes())),
                " ",
                link.messages().stream().map(Message::what).distinct().collect(joining(", "))),
            tag("span.arrow")),
        tag(
            "div.card",
            tag(
                "p.note",
                link.from()
                    + " to "
                    + link.to()
                    + ". The largest message is "
                    + bytes(link.largest())
                    + "."),
            link.messages().stream()
                .map(
                    message ->
                        tag(
                            "div.item",
                            tag("b", bytes(message.bytes())),
                            " " + message.what() + ": ",
                            Names.list(message.names()),
                            tag("p.note", message.why())))));
  }

  private static List<Html> body(Lane lane) {
    List<Html> parts = new ArrayList<>();
    parts.add(
        tag(
            "div.card",
            tag("h3", "Memory"),
            lane.memory().stream()
                .map(
                    held ->
                        tag(
                            "div.item",
                            tag(
                                "div.pair",
                                tag("span", held.what()),
                                tag("b", bytes(held.bytes()))),
                            Optional.of(held.names())
                                .filter(names -> !names.isEmpty())
                                .map(Names::list)))));
    if (!lane.sections().isEmpty()) {
      parts.add(tag("div.card", tag("h3", "Ops"), lane.sections().stream().map(Lanes::section)));
    }
    return parts;
  }

  private static Html section(Section section) {
    return tag(
        "details.section",
        tag("summary", section.title(), tag("span.aside", Wording.count(section.size(), "op"))),
        section.groups().stream().map(Lanes::group));
  }

  private static Html group(OpGroup group) {
    int count = group.ops().size();
    return tag(
        "details.group",
        tag(
            "summary",
            tag("code", group.type()),
            count > 1 ? tag("span.times", "×" + count) : "",
            group.source().map(line -> tag("span.aside source", line))),
        group.why().map(why -> tag("p.note", "Here because " + why + ".")),
        tag("div.ops", group.ops().stream().map(Lanes::op)));
  }

  private static Html op(Placed placed) {
    Op op = placed.op();
    Op shown =
        new Op(
            op.type(),
            op.inputs(),
            op.outputs(),
            op.attributes().stream()
                .filter(each -> !BOOKKEEPING.contains(each.name()))
                .collect(toImmutableList()),
            op.isTarget(),
            op.residue());
    return tag(
        "pre",
        tag(
            "span.place",
            (placed.block() == 0 ? "" : "block " + placed.block() + ", ") + "op " + placed.index()),
        TextForm.print(shown));
  }
}
