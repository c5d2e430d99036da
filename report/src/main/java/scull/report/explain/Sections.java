package scull.report.explain;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.op.HotRows;
import scull.ir.op.RemoteOps;
import scull.ir.op.WeightTrade;
import scull.report.explain.Explanation.OpGroup;
import scull.report.explain.Explanation.Placed;
import scull.report.explain.Explanation.Section;

/** Sorts a program's ops into the parts of a step, and folds those that a loop built. */
final class Sections {
  private record Likeness(String type, Optional<String> source, Optional<String> why) {}

  private static final ImmutableSet<String> COMMUNICATION =
      ImmutableSet.of(
          RemoteOps.PULL,
          RemoteOps.PUSH,
          RemoteOps.SEND,
          HotRows.BORROW,
          HotRows.RETURN,
          WeightTrade.TYPE);

  private Sections() {}

  /**
   * @param reasons why an op is in its stage, by its block and index
   */
  static List<Section> of(
      Program program, Function<Op, Optional<String>> source, Map<List<Integer>, String> reasons) {
    Map<String, ListMultimap<Likeness, Placed>> sections = new LinkedHashMap<>();
    for (Block block : program.blocks()) {
      for (int index = 0; index < block.ops().size(); index++) {
        Op op = block.ops().get(index);
        Optional<String> why =
            Optional.ofNullable(reasons.get(List.of(block.index(), index)))
                .or(
                    () ->
                        Optional.of("it is in the body of a loop or branch of this stage")
                            .filter(unused -> !reasons.isEmpty()));
        sections
            .computeIfAbsent(
                title(op), unused -> MultimapBuilder.linkedHashKeys().arrayListValues().build())
            .put(
                new Likeness(op.type(), source.apply(op), why),
                new Placed(block.index(), index, op));
      }
    }
    return Stream.of("communication", "forward", "backward", "update")
        .filter(sections::containsKey)
        .map(title -> new Section(title, groups(requireNonNull(sections.get(title)))))
        .toList();
  }

  private static List<OpGroup> groups(ListMultimap<Likeness, Placed> ops) {
    return ops.keySet().stream()
        .map(
            like -> new OpGroup(like.type(), like.source(), like.why(), List.copyOf(ops.get(like))))
        .toList();
  }

  private static String title(Op op) {
    OpRole role = op.role();
    if (COMMUNICATION.contains(op.type()) || role == OpRole.RPC || role == OpRole.DISTRIBUTED) {
      return "communication";
    }
    return role.isUpdate() ? "update" : role.isBackward() ? "backward" : "forward";
  }
}
