package scull.passes.classic;

import java.util.List;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.op.BasicOps;
import scull.plan.classic.ClassicPlan;

/**
 * A number that a trainer sends through its communicator, and that a server shows once it arrives.
 * From this the launcher tells when the queues are empty.
 */
public record Fence(Var sent, Var seen) {
  static final int SERVER = 0;

  public static Fence of(ClassicPlan plan, int rank) {
    return new Fence(number(plan, "fence." + rank), number(plan, "fence_seen." + rank));
  }

  static List<Fence> onServer(ClassicPlan plan, int server) {
    int count = plan.communicates() && server == SERVER ? plan.spec().trainers() : 0;
    return IntStream.range(0, count).mapToObj(rank -> of(plan, rank)).toList();
  }

  Op echo() {
    return BasicOps.copy(sent.name(), seen.name());
  }

  private static Var number(ClassicPlan plan, String name) {
    return Var.of(plan.names().prefix() + name, TensorType.of(DataType.FLOAT32, 1))
        .with(Var.Flag.PERSISTABLE, true);
  }
}
