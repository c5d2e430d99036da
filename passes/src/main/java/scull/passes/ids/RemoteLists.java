package scull.passes.ids;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;

/** Which ids go with which rows in a pull or a push. One op may have thousands of such pairs. */
final class RemoteLists {
  private final Dataflow flow;
  private final Map<Integer, Map<String, Integer>> places = new HashMap<>();

  RemoteLists(Dataflow flow) {
    this.flow = flow;
  }

  /** The first place of these rows in that op. Empty unless it is a push, or a complete pull. */
  Optional<Integer> placeOf(int op, String rows) {
    return Optional.ofNullable(places.computeIfAbsent(op, this::index).get(rows));
  }

  Optional<String> idsOf(int op, String rows) {
    return placeOf(op, rows).map(RemoteOps.ids(flow.op(op))::get);
  }

  private Map<String, Integer> index(int at) {
    Op op = flow.op(at);
    Map<String, Integer> found = new HashMap<>();
    if (op.type().equals(RemoteOps.PUSH) || Pull.of(op).filter(Pull::isComplete).isPresent()) {
      List<String> rows = op.outputNames();
      for (int place = 0; place < rows.size(); place++) {
        found.putIfAbsent(rows.get(place), place);
      }
    }
    return found;
  }
}
