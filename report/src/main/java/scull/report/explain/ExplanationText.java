package scull.report.explain;

import static java.util.stream.Collectors.joining;
import static scull.report.explain.Folding.bytes;

import com.google.common.collect.LinkedHashMultiset;
import com.google.common.collect.Multiset;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import scull.ir.diagnostic.Wording;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Link;
import scull.report.explain.Explanation.Lookups;
import scull.report.explain.Explanation.Parameter;
import scull.report.text.Columns;

/** An explanation for people to read. Its warnings are not in it, as they go to standard error. */
public final class ExplanationText {
  private final Explanation job;
  private final StringBuilder out = new StringBuilder();

  private ExplanationText(Explanation job) {
    this.job = job;
  }

  public static String render(Explanation job) {
    return new ExplanationText(job).all();
  }

  private String all() {
    out.append(Columns.printable(job.job() + ": " + Folding.shape(job))).append('\n');
    parameters();
    section(
        "Tables",
        Folding.tables(job).stream()
            .map(
                row ->
                    List.of(
                        Wording.list(row.names()),
                        row.first().kind(),
                        row.first().rule(),
                        bytes(row.first().bytes()) + (row.names().size() > 1 ? " each" : ""),
                        row.first().layout()))
            .toList());
    lookups();
    job.lanes().forEach(this::passes);
    job.lanes().stream().filter(lane -> lane.kind() == Lane.Kind.STAGE).forEach(this::stage);
    job.links().forEach(this::link);
    for (Lane lane : job.lanes()) {
      section(
          "Memory of "
              + lane.name()
              + ": "
              + bytes(lane.bytes())
              + (lane.processes() > 1 ? " in each of " + lane.processes() : ""),
          lane.memory().stream()
              .map(held -> List.of(bytes(held.bytes()), held.what(), Wording.list(held.names())))
              .toList());
    }
    section("Assumptions", job.assumptions().stream().map(line -> List.of("- " + line)).toList());
    return out.toString();
  }

  private void parameters() {
    List<List<String>> rows = new ArrayList<>();
    for (Folding.Row<Parameter> row : Folding.parameters(job)) {
      rows.add(List.of(row.first().verdict(), row.first().home(), Wording.list(row.names())));
      rows.add(List.of("  why here: " + row.first().reason()));
      row.first().differences().forEach(how -> rows.add(List.of("  differs: " + how)));
    }
    if (!job.perTrainer().isEmpty()) {
      rows.add(List.of("per trainer", "no table", Wording.list(job.perTrainer())));
    }
    section("Parameters", rows);
  }

  private void lookups() {
    List<List<String>> rows = new ArrayList<>();
    for (Folding.Row<Lookups> row : Folding.lookups(job)) {
      rows.add(List.of(Wording.list(row.names()), Folding.pulls(row.first())));
      row.first().reasons().forEach(why -> rows.add(List.of("  not fused: " + why)));
    }
    section("Lookups", rows);
  }

  private void passes(Lane lane) {
    section(
        "Passes of " + lane.name(),
        job.passes().stream()
            .filter(saving -> saving.role().equals(lane.name()))
            .map(saving -> List.of(saving.pass().name(), saving.ops(), saving.outcome()))
            .toList());
  }

  private void stage(Lane lane) {
    Map<String, Multiset<String>> byReason = new LinkedHashMap<>();
    lane.sections().stream()
        .flatMap(section -> section.groups().stream())
        .forEach(
            group ->
                byReason
                    .computeIfAbsent(group.why().orElse(""), unused -> LinkedHashMultiset.create())
                    .add(group.type(), group.ops().size()));
    List<List<String>> rows = new ArrayList<>();
    byReason.forEach(
        (why, types) -> {
          rows.add(List.of(Wording.count(types.size(), "op") + ": " + why));
          rows.add(
              List.of(
                  "  " + types.entrySet().stream().map(Object::toString).collect(joining(", "))));
        });
    section("Ops of " + lane.name() + ", on " + lane.device(), rows);
  }

  private void link(Link link) {
    section(
        link.from()
            + " -> "
            + link.to()
            + ": "
            + bytes(link.bytes())
            + " per step; the largest message is "
            + bytes(link.largest())
            + " of "
            + Wording.bytes(link.limit())
            + " allowed",
        link.messages().stream()
            .map(
                message ->
                    List.of(
                        bytes(message.bytes()),
                        message.what(),
                        Wording.list(message.names()) + ": " + message.why()))
            .toList());
  }

  private void section(String title, List<List<String>> rows) {
    if (!rows.isEmpty()) {
      out.append('\n').append(Columns.printable(title)).append('\n').append(Columns.of(rows));
    }
  }
}
