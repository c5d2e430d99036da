package scull.passes.ids;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.op.FedIds;
import scull.ir.op.Slots;

/** Finds out whether the launcher knows some ids before the step begins. */
public final class FedLists {
  private FedLists() {}

  /** For each list that an op reads, what the launcher knows with the same ids, if all have one. */
  public static Optional<List<String>> behind(Dataflow flow, int reader, List<String> lists) {
    List<String> sources = new ArrayList<>();
    lists.forEach(list -> behind(flow, reader, list).ifPresent(sources::add));
    return sources.size() == lists.size() ? Optional.of(sources) : Optional.empty();
  }

  private static Optional<String> behind(Dataflow flow, int reader, String ids) {
    int writer = flow.before(reader, ids).writer();
    if (writer == Dataflow.ENTRY) {
      return Optional.of(ids).filter(name -> flow.isFeed(name) && flow.writers(name).isEmpty());
    }
    Op op = flow.op(writer);
    if (FedIds.ofJoin(op, Slots.OUT).isPresent()) {
      return Optional.of(ids);
    }
    if (FedIds.isSideBySide(op)) {
      boolean areFixedFeeds =
          op.inputNames().stream()
              .allMatch(
                  name ->
                      flow.isFeed(name)
                          && flow.writers(name).isEmpty()
                          && flow.tensor(name).filter(type -> type.lodLevel() == 0).isPresent());
      return Optional.of(ids).filter(name -> areFixedFeeds && flow.writers(name).size() == 1);
    }
    boolean widens =
        op.type().equals("cast")
            && op.integer("in_dtype", -1) == DataType.INT32.code()
            && op.integer("out_dtype", -1) == DataType.INT64.code();
    return widens || op.type().equals("reshape2")
        ? op.firstInput(Slots.X).flatMap(source -> behind(flow, writer, source))
        : Optional.empty();
  }
}
