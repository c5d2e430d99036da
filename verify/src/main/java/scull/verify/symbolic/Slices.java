package scull.verify.symbolic;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Lists;
import java.util.List;
import scull.ir.TensorType;
import scull.ir.op.Slots;

/** Follows a value that is cut into runs of rows, and knows it again when they are joined. */
public record Slices(Terms terms, Machine machine) {
  /** Runs an op whose attribute counts the rows of each part. False if it does not fit the op. */
  public boolean splits(Site site, String attribute) {
    List<Rows> runs = Rows.ofSections(site.op().integers(attribute));
    List<String> parts = site.op().output(Slots.OUT);
    if (runs.size() != parts.size() || site.op().input(Slots.X).size() != 1) {
      return false;
    }
    Term whole = machine.read(site, site.op().input(Slots.X).get(0));
    for (int index = 0; index < parts.size(); index++) {
      machine.write(site, parts.get(index), terms.of(Term.Kind.PART, runs.get(index), whole));
    }
    return true;
  }

  /** Runs an op that joins all the parts of one value in their order, and says whether it did. */
  public boolean joins(Site site) {
    List<Term> parts = Lists.transform(site.op().input(Slots.X), machine::value);
    if (!site.op().type().equals("concat")
        || parts.isEmpty()
        || site.op().integer("axis", 0) != 0
        || site.op().outputNames().size() != 1) {
      return false;
    }
    long next = 0;
    for (Term part : parts) {
      if (!(part.detail() instanceof Rows rows)
          || rows.first() != next
          || !part.argument(0).equals(parts.get(0).argument(0))) {
        return false;
      }
      next += rows.count();
    }
    String whole = site.op().outputNames().get(0);
    List<Long> shape = machine.tensor(whole).map(TensorType::shape).orElse(ImmutableList.of());
    if (shape.indexOf(next) != 0) {
      return false;
    }
    machine.write(site, whole, parts.get(0).argument(0));
    return true;
  }
}
