package scull.report.explain;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import com.google.common.collect.Multimaps;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import scull.ir.diagnostic.Wording;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Link;
import scull.report.explain.Explanation.Message;
import scull.report.explain.Explanation.Table;

/** Gathers the parts of an explanation, and folds messages that differ only in their names. */
final class Ledger {
  private record Route(String from, String to) {}

  private final List<Lane> lanes = new ArrayList<>();
  private final List<Table> tables = new ArrayList<>();
  private final Set<String> assumptions = new LinkedHashSet<>();
  private final ListMultimap<Route, Message> messages =
      MultimapBuilder.linkedHashKeys().arrayListValues().build();

  void add(Lane lane) {
    lanes.add(lane);
  }

  void add(Table table) {
    tables.add(table);
  }

  void assume(String assumption) {
    assumptions.add(assumption);
  }

  void assumeGeo(int period) {
    assume(
        "Geo trainers exchange changes every "
            + Wording.count(period, "step")
            + "; a link's bytes are the mean for one step.");
  }

  void send(String from, String to, Message message) {
    if (message.largest() > 0) {
      messages.put(new Route(from, to), message);
    }
  }

  /** One RPC in each step. */
  static Message message(String what, String name, String why, double bytes) {
    return message(what, name, why, bytes, 1);
  }

  /** One RPC in every {@code steps} steps. */
  static Message message(String what, String name, String why, double bytes, int steps) {
    return new Message(what, List.of(name), why, bytes / steps, bytes);
  }

  static Message pulledIds(String table, double bytes) {
    return message("ids", table, "a pull asks for the batch's rows", bytes);
  }

  static Message pulledRows(String table, double bytes) {
    return message("rows", table, "they answer a pull", bytes);
  }

  /** The servers stand last. */
  List<Lane> lanes() {
    return lanes.stream()
        .sorted(Comparator.comparing(lane -> lane.kind() == Lane.Kind.SERVER))
        .toList();
  }

  List<Table> tables() {
    return List.copyOf(tables);
  }

  List<String> assumptions() {
    return List.copyOf(assumptions);
  }

  /** In the order of the lanes, with the two directions of a pair together. */
  List<Link> links(long limit) {
    Map<String, Integer> places = new HashMap<>();
    lanes().forEach(lane -> places.put(lane.name(), places.size()));
    Function<Route, List<Integer>> ends =
        route ->
            List.of(
                requireNonNull(places.get(route.from())), requireNonNull(places.get(route.to())));
    return messages.keySet().stream()
        .sorted(
            Comparator.comparing((Route route) -> Collections.min(ends.apply(route)))
                .thenComparing(route -> Collections.max(ends.apply(route)))
                .thenComparing(route -> ends.apply(route).get(0)))
        .map(route -> new Link(route.from(), route.to(), limit, folded(messages.get(route))))
        .toList();
  }

  private static List<Message> folded(List<Message> messages) {
    return Multimaps.index(messages, message -> List.of(message.what(), message.why()))
        .asMap()
        .values()
        .stream()
        .map(
            alike ->
                new Message(
                    alike.iterator().next().what(),
                    alike.stream().flatMap(message -> message.names().stream()).distinct().toList(),
                    alike.iterator().next().why(),
                    alike.stream().mapToDouble(Message::bytes).sum(),
                    alike.stream().mapToDouble(Message::largest).max().orElse(0)))
        .toList();
  }
}
