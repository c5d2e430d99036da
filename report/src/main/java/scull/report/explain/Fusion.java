package scull.report.explain;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.Wording;
import scull.ir.op.HotRows;
import scull.ir.op.Lookup;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.report.explain.Explanation.Lookups;
import scull.report.explain.Explanation.Parameter;

/** Reads from a step's pulls why a table's lookups did not become one. */
final class Fusion {
  private static final String VERSION = "lookup_table_version";

  /** Lookups share a pull only if they agree in these. */
  private record Kind(long padding, String version, String device, String lane) {}

  /**
   * @param awaited the last pull whose rows this one's ids depend on
   */
  private record Fused(Op op, Kind kind, Optional<Op> awaited) {}

  private Fusion() {}

  static List<Lookups> of(List<Sizes> steps, List<Parameter> parameters) {
    Map<String, String> reasons = new HashMap<>();
    parameters.forEach(parameter -> reasons.put(parameter.name(), parameter.reason()));
    List<Lookups> all = new ArrayList<>();
    for (Sizes step : steps) {
      ListMultimap<String, Fused> byTable = Multimaps.index(pulls(step), pull -> table(pull.op()));
      for (String table : step.lookups().keySet()) {
        List<Fused> own = byTable.get(table);
        all.add(
            new Lookups(
                table,
                step.lookups().get(table).size(),
                own.size(),
                own.isEmpty()
                    ? List.of(
                        "each trainer looks it up in its own copy ("
                            + reasons.getOrDefault(table, "it is not a parameter")
                            + ")")
                    : whyApart(own)));
      }
    }
    return all;
  }

  /** Stages keep the names of the values that cross, so one walk follows them through all. */
  private static List<Fused> pulls(Sizes step) {
    List<Fused> pulls = new ArrayList<>();
    Map<String, Integer> lastPullBehind = new HashMap<>();
    for (Map.Entry<String, Program> part : step.parts().entrySet()) {
      for (Op op : part.getValue().allOps().toList()) {
        int behind =
            op.inputNames().stream()
                .mapToInt(name -> lastPullBehind.getOrDefault(name, -1))
                .max()
                .orElse(-1);
        // An update may pull rows too, but that serves no lookup.
        Op served = Pull.of(HotRows.asRemote(op)).flatMap(Pull::ofLookups).orElse(null);
        if (served != null) {
          Kind kind =
              new Kind(
                  new Lookup(served).padding(), served.text(VERSION), op.device(), part.getKey());
          pulls.add(
              new Fused(
                  served,
                  kind,
                  behind < 0 ? Optional.empty() : Optional.of(pulls.get(behind).op())));
          behind = pulls.size() - 1;
        }
        for (String name : op.outputNames()) {
          lastPullBehind.merge(name, behind, Math::max);
        }
      }
    }
    return pulls;
  }

  private static List<String> whyApart(List<Fused> pulls) {
    Fused first = pulls.get(0);
    Set<Kind> seen = new HashSet<>(Set.of(first.kind()));
    List<String> reasons = new ArrayList<>();
    for (Fused pull : pulls.subList(1, pulls.size())) {
      String why =
          seen.add(pull.kind())
              ? differences(pull.kind(), first.kind()) + " like " + name(first.op())
              : pull.awaited()
                  .map(other -> "has ids that depend on " + name(other))
                  .orElse("must wait for an op that has to follow an earlier pull of this table");
      reasons.add(name(pull.op()) + " " + why);
    }
    return reasons;
  }

  private static String differences(Kind own, Kind first) {
    List<String> found = new ArrayList<>();
    if (own.padding() != first.padding()) {
      found.add("has padding_idx " + own.padding() + ", not " + first.padding());
    }
    if (!own.version().equals(first.version())) {
      found.add("is a " + own.version() + ", not a " + first.version());
    }
    if (!own.device().equals(first.device())) {
      found.add("has the device \"" + own.device() + "\", not \"" + first.device() + "\"");
    }
    if (!own.lane().equals(first.lane())) {
      found.add("runs in " + own.lane() + ", not in " + first.lane());
    }
    return String.join(", and ", found);
  }

  static String table(Op pull) {
    return new Pull(pull).table();
  }

  private static String name(Op pull) {
    return "the pull of " + Wording.list(RemoteOps.ids(pull)) + " from " + table(pull);
  }
}
