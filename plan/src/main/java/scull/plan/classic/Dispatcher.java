package scull.plan.classic;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableList;
import com.google.common.hash.Hashing;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.ir.analysis.Dataflow;
import scull.plan.spec.ClassicSpec;

/**
 * Gives each slice a server. The slices of one update get different ones, since a pull names its
 * requests after their endpoints.
 */
record Dispatcher(Dataflow flow, int servers, ClassicSpec.Dispatch method) {
  ImmutableList<Placement> dispatch(List<Placement> placements) {
    Placement[] placed = new Placement[placements.size()];
    long[] bytes = placements.stream().mapToLong(this::bytesPerSlice).toArray();
    Stream<Integer> order = IntStream.range(0, placed.length).boxed();
    if (method == ClassicSpec.Dispatch.BYTES) {
      order = order.sorted(Comparator.comparingLong(index -> -bytes[index]));
    }
    long[] load = new long[servers];
    int turn = 0;
    for (int index : order.toList()) {
      Placement placement = placements.get(index);
      List<Integer> chosen =
          switch (method) {
            case BYTES ->
                IntStream.range(0, servers)
                    .boxed()
                    .sorted(Comparator.comparingLong(server -> load[server]))
                    .toList();
            case ROUND_ROBIN -> startingAt(turn);
            case HASH -> startingAt(hash(placement.update()));
          };
      ImmutableList.Builder<Slice> slices = ImmutableList.builder();
      for (int block = 0; block < placement.slices().size(); block++) {
        Slice slice = placement.slices().get(block);
        slices.add(new Slice(chosen.get(block), slice.suffix(), slice.firstRow(), slice.rows()));
        load[chosen.get(block)] += bytes[index];
        turn++;
      }
      placed[index] =
          new Placement(
              placement.update(), slices.build(), placement.byRows(), placement.whyWhole());
    }
    return ImmutableList.copyOf(placed);
  }

  /** Weights and optimizer state. */
  private long bytesPerSlice(Placement placement) {
    return placement.update().own().stream()
            .filter(flow::isPersistable)
            .flatMap(name -> flow.tensor(name).stream())
            .mapToLong(type -> type.bytes().orElse(0))
            .sum()
        / placement.slices().size();
  }

  private List<Integer> startingAt(int first) {
    return IntStream.range(0, servers)
        .mapToObj(step -> Math.floorMod((long) first + step, servers))
        .toList();
  }

  private static int hash(Update update) {
    return Hashing.murmur3_32_fixed()
        .hashString(String.join(",", update.parameters()), UTF_8)
        .asInt();
  }
}
