package scull.verify.tables;

import com.google.common.collect.Streams;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.op.Lookup;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.spelling.Decimals;
import scull.verify.step.Findings;
import scull.verify.symbolic.Joined;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** Runs pulls and pushes as Paddle's kernels do, and reports what those would misread. */
record RowOps(Terms terms, Findings findings) {
  private static final String OUTPUTS = "Outputs";
  private static final long DEFAULT_SIZE = 8;

  static String table(Op pull) {
    return new Pull(pull).table();
  }

  static long width(Op push) {
    return push.integer("size", DEFAULT_SIZE);
  }

  /** The width that a pull assumes; 0 if its table is no matrix. */
  static long width(Machine machine, Op pull) {
    return machine
        .tensor(table(pull))
        .filter(type -> type.rank() == 2)
        .map(type -> type.shape().get(1))
        .orElse(0L);
  }

  /**
   * @param table the table that the op's id leads to
   * @return whether it reads the rows of a merged gradient, which stand for the whole table
   */
  @CanIgnoreReturnValue
  boolean pull(Machine machine, Site site, String table) {
    Op op = site.op();
    boolean dropsLastExtent = !op.text("lookup_table_version").equals("lookup_table_v2");
    boolean ofMerged = false;
    for (int slot = 0; slot < pairs(site); slot++) {
      String name = RemoteOps.ids(op).get(slot);
      TensorType type = requireIds(machine, site, name);
      if (dropsLastExtent && type.rank() == 2 && type.shape().get(1) > 1) {
        findings.message(
            site.describe(),
            "the pull is marked lookup_table, which takes one id in each row, but \""
                + name
                + "\" has the shape "
                + type.shape());
      }
      Term ids = machine.read(site, name);
      long padding = new Lookup(op).padding();
      boolean merged =
          padding == Lookup.NO_PADDING && machine.lookups().mergedFrom(ids).isPresent();
      ofMerged |= merged;
      machine.write(
          site,
          op.output(OUTPUTS).get(slot),
          merged
              ? terms.stored(table)
              : machine
                  .lookups()
                  .rows(
                      terms.stored(table),
                      width(machine, op),
                      ids,
                      type,
                      padding,
                      dropsLastExtent));
    }
    return ofMerged;
  }

  /**
   * @param isMarker whether the launcher fills this variable of ids, which trains nothing
   * @param scaled what a gradient holds once the push has scaled it in place
   */
  Push push(Machine machine, Site site, Predicate<String> isMarker, Term scaled) {
    Op op = site.op();
    List<String> ids = RemoteOps.ids(op);
    List<String> gradients = op.output(OUTPUTS);
    if (op.attribute("slots").isPresent() && op.integers("slots").size() != ids.size()) {
      findings.message(
          site.describe(), "the push needs one number in \"slots\" for each list of ids");
    }
    requireCounts(machine, site, "Shows", 1);
    requireCounts(machine, site, "Clicks", 0);
    boolean scales =
        ids.stream().noneMatch(name -> !isMarker.test(name) && isEmpty(machine.value(name)));
    List<Push.Slot> slots = new ArrayList<>();
    for (int slot = 0; slot < pairs(site); slot++) {
      requireIds(machine, site, ids.get(slot));
      Term keys = machine.read(site, ids.get(slot));
      Term rows = machine.read(site, gradients.get(slot));
      if (rows.equals(terms.unset())) {
        findings.gradient(
            site.describe(),
            "the push reads \"" + gradients.get(slot) + "\" before anything writes it");
      } else if (!isMarker.test(ids.get(slot)) && !isEmpty(keys)) {
        if (Joined.pair(keys, rows)) {
          Streams.zip(Joined.parts(keys).stream(), Joined.parts(rows).stream(), Push.Slot::new)
              .forEachOrdered(slots::add);
        } else {
          slots.add(new Push.Slot(keys, rows));
        }
        if (scales) {
          machine.receive(gradients.get(slot), scaled);
        }
      }
    }
    return new Push(site, slots, scales);
  }

  private static boolean isEmpty(Term ids) {
    return ids.constant().isPresent() && ids.op().integers("shape").contains(0L);
  }

  private int pairs(Site site) {
    int ids = RemoteOps.ids(site.op()).size();
    int rows = site.op().output(OUTPUTS).size();
    if (ids != rows) {
      findings.message(
          site.describe(), "the op pairs " + ids + " lists of ids with " + rows + " lists of rows");
    }
    return Math.min(ids, rows);
  }

  @CanIgnoreReturnValue
  private TensorType requireIds(Machine machine, Site site, String name) {
    TensorType type = machine.tensor(name).orElse(TensorType.of(DataType.FLOAT32));
    if (type.dataType() != DataType.INT64 || type.rank() != 2) {
      findings.message(
          site.describe(),
          "ids must be int64 and of rank 2, but \""
              + name
              + "\" is "
              + type.dataType().label()
              + type.shape());
    }
    return type;
  }

  private void requireCounts(Machine machine, Site site, String slot, double standIn) {
    for (String name : site.op().input(slot)) {
      Term counts = machine.read(site, name);
      if (machine.tensor(name).filter(type -> type.dataType() == DataType.FLOAT32).isEmpty()) {
        findings.message(
            site.describe(), "Paddle reads \"" + name + "\" as float32, which it is not");
      } else if (counts.equals(terms.unset())
          || (counts.constant().isPresent() && !counts.isConstant(standIn))) {
        findings.value(
            site.describe(),
            slot
                + " must count samples, or be "
                + Decimals.of(standIn)
                + ", and \""
                + name
                + "\" does neither");
      }
    }
  }
}
