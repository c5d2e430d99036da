package scull.heter.place;

import com.google.common.collect.ImmutableList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.plan.spec.Device;

/**
 * Finds the shortest row of devices that serves every pin, starting on the CPU. With two devices
 * there is one candidate. With more the problem is NP-hard, and the search is exact only while at
 * most {@link #BEAM} candidates of one length differ.
 */
final class StageOrder {
  private static final int BEAM = 256;

  private record Candidate(ImmutableList<Device> devices, BitSet pending) {}

  private StageOrder() {}

  /** Empty if nodes that must share a stage are pinned apart. */
  static Optional<ImmutableList<Device>> shortest(Problem problem) {
    List<List<Integer>> followers = problem.followers(false);
    List<Device> devices =
        problem.nodes().stream().flatMap(node -> node.pin().stream()).distinct().toList();
    List<Candidate> candidates =
        List.of(
            new Candidate(
                ImmutableList.of(Device.CPU),
                problem.heldBack(problem.all(), Device.CPU, followers)));
    if (candidates.get(0).pending().get(Problem.READER)) {
      return Optional.empty();
    }
    while (!candidates.isEmpty() && !candidates.get(0).pending().isEmpty()) {
      Map<BitSet, Candidate> longer = new LinkedHashMap<>();
      for (Candidate candidate : candidates) {
        for (Device device : devices) {
          BitSet pending = problem.heldBack(candidate.pending(), device, followers);
          if (!pending.equals(candidate.pending())) {
            longer.putIfAbsent(
                pending,
                new Candidate(
                    ImmutableList.<Device>builder().addAll(candidate.devices()).add(device).build(),
                    pending));
          }
        }
      }
      candidates =
          longer.values().stream()
              .sorted(Comparator.comparingInt(each -> each.pending().cardinality()))
              .limit(BEAM)
              .toList();
    }
    return candidates.stream().findFirst().map(Candidate::devices);
  }
}
