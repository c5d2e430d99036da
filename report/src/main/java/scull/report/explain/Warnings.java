package scull.report.explain;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Wording;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Link;
import scull.report.explain.Explanation.Message;

/** Finds messages that are too large, and servers with more than their share. */
final class Warnings {
  private static final DiagnosticType TOO_LARGE =
      DiagnosticType.warning(
          "message-too-large",
          "a message from %s to %s, with %s (%s), is estimated at %s, and the limit of one RPC is %s",
          "use a smaller batch or more servers; on a link between stages, a smaller batch or another cut");
  private static final DiagnosticType UNBALANCED =
      DiagnosticType.warning(
          "unbalanced-servers",
          "the %s of %s is %s, against a mean of %s for a server",
          "on the tables runtime, make each table's \"shards\" a multiple of the servers; on the classic runtime, use \"dispatch: bytes\" and a smaller \"min_block_size\"");

  private static final double MOST_OVER_MEAN = 1.25;

  /** A smaller excess is not worth a warning, whatever its ratio. */
  private static final double LEAST_MEMORY = 1 << 20;

  private static final double LEAST_TRAFFIC = 1 << 16;

  private Warnings() {}

  static List<Diagnostic> of(List<Lane> lanes, List<Link> links) {
    List<Diagnostic> found = new ArrayList<>();
    Map<String, Integer> processes = new HashMap<>();
    lanes.forEach(lane -> processes.put(lane.name(), lane.processes()));
    Map<String, Double> traffic = new HashMap<>();
    for (Link link : links) {
      traffic.merge(link.from(), link.bytes() * processes.getOrDefault(link.to(), 1), Double::sum);
      traffic.merge(link.to(), link.bytes() * processes.getOrDefault(link.from(), 1), Double::sum);
      link.messages().stream()
          .filter(message -> message.largest() > (double) link.limit())
          .max(Comparator.comparingDouble(Message::largest).thenComparingDouble(Message::bytes))
          .ifPresent(
              message ->
                  found.add(
                      TOO_LARGE.with(
                          link.from(),
                          link.to(),
                          message.what(),
                          Wording.list(message.names()),
                          Folding.bytes(message.largest()),
                          Wording.bytes(link.limit()))));
    }
    List<Lane> servers = lanes.stream().filter(lane -> lane.kind() == Lane.Kind.SERVER).toList();
    imbalance("memory", servers, Lane::bytes, LEAST_MEMORY).ifPresent(found::add);
    imbalance(
            "traffic per step",
            servers,
            lane -> traffic.getOrDefault(lane.name(), 0.0),
            LEAST_TRAFFIC)
        .ifPresent(found::add);
    return found;
  }

  private static Optional<Diagnostic> imbalance(
      String what, List<Lane> servers, Function<Lane, Double> load, double least) {
    double mean =
        servers.stream().mapToDouble(lane -> load.apply(lane) * lane.processes()).sum()
            / servers.stream().mapToInt(Lane::processes).sum();
    return servers.stream()
        .max(Comparator.comparing(load))
        .filter(lane -> load.apply(lane) > Math.max(mean * MOST_OVER_MEAN, mean + least))
        .map(
            lane ->
                UNBALANCED.with(
                    what, lane.name(), Folding.bytes(load.apply(lane)), Folding.bytes(mean)));
  }
}
