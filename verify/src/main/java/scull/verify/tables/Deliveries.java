package scull.verify.tables;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import java.util.HashMap;
import java.util.Map;
import scull.ir.op.WeightTrade;
import scull.verify.step.Comparison;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;

/** What the roles of one program hand to the servers in a step. */
final class Deliveries {
  /** One tensor of a dense send, at the place of a parameter. */
  record Sent(Site site, String name, Term value) {
    /** Whether it is the weight itself, of which the launcher sends the change. */
    boolean isTraded() {
      return site.op().type().equals(WeightTrade.TYPE);
    }
  }

  final ListMultimap<String, Sent> dense = ArrayListMultimap.create();

  private final Comparison comparison;
  private final Map<String, Pushes> pushes = new HashMap<>();

  Deliveries(Comparison comparison) {
    this.comparison = comparison;
  }

  Pushes pushes(String table) {
    return pushes.computeIfAbsent(table, name -> new Pushes(comparison, name));
  }
}
