package scull.job.tables;

import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.List;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.op.Optimizer;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.passes.sync.Segment;

/**
 * Gives a segment to each op that a custom pass has added to a sync step.
 *
 * <pre>
 * a = relu(X: x) {scull_segment: "compute"}        a = relu(X: x) {scull_segment: "compute"}
 * b = tanh(X: a)                              =>   b = tanh(X: a) {scull_segment: "compute"}
 * </pre>
 *
 * An op joins the one before it. An op of the update that follows the last of the compute segment
 * starts the update.
 */
record JoinSegments() implements RolePass {
  @Override
  public Role apply(Role role) {
    Block root = role.main().root();
    int lastComputing = Lists.transform(root.ops(), Segment.COMPUTE::holds).lastIndexOf(true);
    List<Op> ops = new ArrayList<>();
    String segment = Segment.COMPUTE.label();
    for (Op op : root.ops()) {
      if (op.attribute(Segment.ATTRIBUTE).isPresent()) {
        segment = op.text(Segment.ATTRIBUTE);
      } else if (segment.equals(Segment.COMPUTE.label())
          && ops.size() > lastComputing
          && Optimizer.isUpdate(op)) {
        segment = Segment.UPDATE.label();
      }
      ops.add(op.with(Segment.ATTRIBUTE, Value.of(segment)));
    }
    return role.withMain(role.main().withRootOps(ops));
  }
}
