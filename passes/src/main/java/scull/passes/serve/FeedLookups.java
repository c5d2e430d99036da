package scull.passes.serve;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.Lookup;

/**
 * Takes tables out of a test program: the rows that it looked up become its inputs.
 *
 * <pre>
 * a = lookup_table(Ids: x, W: emb)        var a: float32[-1, 8] feed
 * y = relu(X: a)                     =&gt;   y = relu(X: a)
 * </pre>
 *
 * @param tables only the lookups of block 0 may read these
 * @param prefix starts every new name
 */
public record FeedLookups(ImmutableSet<String> tables, String prefix) {
  /**
   * An input that stands for a lookup.
   *
   * @param keys the variable that holds its ids when the program ends
   * @param round 0 if the keys depend on no vectors, or else one more than the last round they need
   */
  public record VectorFeed(
      String name, String table, String keys, long padding, int rank, int round) {}

  /** The program still computes every feed's keys, though nothing reads them. */
  public record Result(Program program, ImmutableList<VectorFeed> feeds) {}

  public Result apply(Program program) {
    Dataflow flow = Dataflow.of(program);
    Edit edit = new Edit(program, prefix);
    ImmutableList.Builder<VectorFeed> feeds = ImmutableList.builder();
    int[] roundsBefore = new int[flow.size()];
    for (int index = 0; index < flow.size(); index++) {
      for (String name : flow.needs(index)) {
        int writer = flow.before(index, name).writer();
        if (writer != Dataflow.ENTRY) {
          int after = roundsBefore[writer] + (replaced(flow.op(writer)).isPresent() ? 1 : 0);
          roundsBefore[index] = Math.max(roundsBefore[index], after);
        }
      }
      Optional<Lookup> lookup = replaced(flow.op(index));
      if (lookup.isPresent()) {
        feeds.add(feed(flow, edit, index, lookup.get(), roundsBefore[index]));
      }
    }
    return new Result(edit.apply(), feeds.build());
  }

  private Optional<Lookup> replaced(Op op) {
    return Lookup.forward(op).filter(lookup -> tables.contains(lookup.table()));
  }

  private static VectorFeed feed(Dataflow flow, Edit edit, int index, Lookup lookup, int round) {
    Emitter emit = edit.emitter(OpRole.FORWARD);
    TensorType ids = edit.tensor(lookup.ids());
    String keys = lookup.ids();
    if (flow.atExit(keys).writer() > index) {
      keys = edit.temporary("keys", ids);
      emit.copyInto(keys, lookup.ids());
    }
    List<Long> shape = lookup.rowsShape(ids.shape(), edit.tensor(lookup.table()).shape().get(1));
    TensorType type = TensorType.of(DataType.FLOAT32, shape).withLodLevel(ids.lodLevel());
    String name = lookup.output();
    if (flow.writers(name).size() > 1) {
      name = edit.temporary("vectors", type);
      emit.copyInto(lookup.output(), name);
    }
    edit.declare(Var.of(name, type).with(Var.Flag.FEED, true));
    edit.replace(index, emit.take());
    return new VectorFeed(name, lookup.table(), keys, lookup.padding(), shape.size(), round);
  }
}
