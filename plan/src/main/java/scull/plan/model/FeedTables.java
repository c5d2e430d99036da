package scull.plan.model;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Maps;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Lookup;
import scull.plan.spec.JobSpec;

/**
 * What ids that are made for a feed must respect.
 *
 * @param shared the tables in which all its columns are looked up, where they need rows of their
 *     own
 * @param bound the rows of the smallest bounded table that any of its values reach
 * @param padding the keys that its lookups take for padding
 */
public record FeedTables(List<String> shared, Optional<Long> bound, List<Long> padding) {
  public static final FeedTables NONE = new FeedTables(List.of(), Optional.empty(), List.of());

  /** By feed. */
  public static ImmutableMap<String, FeedTables> of(Model model, JobSpec spec) {
    Dataflow flow = model.flow();
    Function<Lookup, Optional<ImmutableSet<String>>> table =
        lookup -> Optional.of(ImmutableSet.of(lookup.table()));
    Map<String, ImmutableSet<String>> wholly = IdFlow.back(flow, false, table, FeedTables::union);
    Map<String, ImmutableSet<String>> partly = IdFlow.back(flow, true, table, FeedTables::union);
    Map<String, Long> bounds =
        Feeds.ranges(flow, each -> each.isBounded(spec), true, model.embeddings());
    Map<String, ImmutableSet<Long>> padding =
        IdFlow.back(
            flow,
            true,
            lookup ->
                Optional.of(lookup.padding())
                    .filter(key -> key != Lookup.NO_PADDING)
                    .map(ImmutableSet::of),
            FeedTables::union);
    return Maps.toMap(
        model.feeds().stream().map(Feed::name).toList(),
        name -> {
          ImmutableSet<String> reached = partly.getOrDefault(name, ImmutableSet.of());
          ImmutableSet<String> shared =
              reached.size() == 1 ? reached : wholly.getOrDefault(name, ImmutableSet.of());
          return new FeedTables(
              shared.asList(),
              Optional.ofNullable(bounds.get(name)),
              ImmutableList.sortedCopyOf(padding.getOrDefault(name, ImmutableSet.of())));
        });
  }

  private static <T> ImmutableSet<T> union(ImmutableSet<T> first, ImmutableSet<T> second) {
    return first.containsAll(second)
        ? first
        : ImmutableSet.<T>builder().addAll(first).addAll(second).build();
  }
}
