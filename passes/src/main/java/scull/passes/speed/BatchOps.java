package scull.passes.speed;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Wording;
import scull.ir.edit.Edit;
import scull.ir.op.BasicOps;
import scull.ir.op.Batched;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;
import scull.ir.shape.Broadcast;
import scull.ir.shape.MatrixProduct;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.plan.spec.Speedup;

/**
 * Runs like chains of ops as one chain, on stacks of their tensors.
 *
 * <pre>
 * a = elementwise_mul(X: p, Y: v)         pq = stack(X: [p, q])
 * b = elementwise_mul(X: q, Y: w)         vw = stack(X: [v, w])
 * c = tanh(X: a)                     =&gt;   ab = elementwise_mul(X: pq, Y: vw)
 * d = tanh(X: b)                          cd = tanh(X: ab)
 *                                         [c, d] = unbind(X: cd)
 * </pre>
 *
 * Gradient ops are batched like any other. Slices of one tensor become one transposition of it, and
 * their gradients fill one tensor between them.
 */
public record BatchOps(Scope scope) implements SpeedPass {
  @Override
  public Speedup speedup() {
    return Speedup.BATCH_OPS;
  }

  @Override
  public Role apply(Role role) {
    if (!repeatsWork(Dataflow.of(role.main()))) {
      return role;
    }
    Tensors tensors = new Tensors(scope, Dataflow.of(role.main()));
    Program plain = new SumsAndCopies(scope, tensors).simplify(role.main());
    Dataflow flow = Dataflow.of(plain);
    Order order = new Order(flow);
    Groups groups = new Groups(flow, scope, tensors, order);
    groups.drop(new Gains(groups).unprofitable());
    Optional<List<Integer>> leaders =
        groups.all().isEmpty() ? Optional.empty() : order.of(leaders(groups, flow.size()));
    if (leaders.isEmpty()) {
      return role;
    }
    Edit edit = new Edit(plain, scope.prefix());
    List<Op> ops = new ArrayList<>();
    StackedOps writer = new StackedOps(flow, scope, groups, new Stacks(edit, ops), ops);
    for (int op : leaders.get()) {
      groups.of(op).ifPresentOrElse(writer::write, () -> writer.writeAlone(op, tensors));
    }
    return scope.with(role, edit.apply().withRootOps(ops));
  }

  @Override
  public String saving(Role before, Role after) {
    List<Op> ops = after.main().root().ops();
    long stacked = ops.stream().filter(Batched::is).count();
    return Wording.count(before.main().root().ops().size() - ops.size(), "op")
        + ", by doing like work in "
        + Wording.count(stacked, "op")
        + " on stacks";
  }

  /** A quick look, which spares most models the search. */
  private boolean repeatsWork(Dataflow flow) {
    Multiset<List<Object>> alike = HashMultiset.create();
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      boolean computes =
          op.type().equals("slice")
              || op.type().startsWith("reduce_")
              || op.type().equals("softmax")
              || BasicOps.isSum(op)
              || OpTraits.has(op, OpTraits.Trait.MAPS)
              || Broadcast.covers(op)
              || MatrixProduct.covers(op);
      Optional<String> result = computes ? op.firstOutput(Slots.OUT) : Optional.empty();
      if (result.isPresent()
          && (!scope.isOwn(result.get()) || scope.buffers().contains(result.get()))
          && alike.add(List.of(op.type(), flow.tensor(result.get())), 1) + 1 >= Groups.FEWEST) {
        return true;
      }
    }
    return false;
  }

  private static int[] leaders(Groups groups, int size) {
    int[] leaders = new int[size];
    Map<Group, Integer> first = new HashMap<>();
    for (int op = 0; op < size; op++) {
      int own = op;
      leaders[op] =
          groups.of(op).map(group -> first.computeIfAbsent(group, unused -> own)).orElse(op);
    }
    return leaders;
  }
}
