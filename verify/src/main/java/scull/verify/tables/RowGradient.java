package scull.verify.tables;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import com.google.common.collect.Multiset;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.op.Lookup;
import scull.ir.op.Slots;
import scull.verify.step.Reference;
import scull.verify.symbolic.Lookups;
import scull.verify.symbolic.Product;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** A table's gradient as a list of contributions, in a form that is the same on both sides. */
final class RowGradient {
  /** Rows that are added at some ids, but for those of the id {@code dropped}. */
  record Key(Term ids, Term rows, long dropped) {}

  /**
   * @param merged whether it is part of a gradient with one row for each distinct id
   */
  record Contribution(Key key, Product factor, boolean merged, Site site) {}

  private record Piece(Key key, Product factor) {}

  private record Columns(Piece whole, long count) {}

  private static final long NONE = Lookup.NO_PADDING;

  /** A sum that repeats one term more often than this is not taken apart. */
  private static final int MOST_REPEATS = 1024;

  private final Reference input;
  private final long unreadRow;
  private final List<Contribution> contributions = new ArrayList<>();
  private final Map<Columns, ListMultimap<Integer, Contribution>> columns = new LinkedHashMap<>();
  private final ListMultimap<Piece, Site> paddingRows =
      MultimapBuilder.linkedHashKeys().arrayListValues().build();

  RowGradient(Reference input, String table) {
    this.input = input;
    this.unreadRow = input.unreadRow(table);
  }

  /** Adds a gradient with one row for each id of the lists that {@code ids} sums. */
  void addMerged(Term ids, Term gradient, long dropped, Product outer, Site site) {
    Piece whole = withoutFactors(new Key(ids, gradient, dropped), outer);
    Multiset<Term> parts = Terms.addends(whole.key().rows());
    if (parts.elementSet().stream()
        .anyMatch(part -> part.kind() != Term.Kind.SCATTER || parts.count(part) > MOST_REPEATS)) {
      contributions.add(new Contribution(whole.key(), whole.factor(), true, site));
      return;
    }
    for (Term part : parts) {
      long own = ((Term.Scatter) part.detail()).dropped();
      add(
          new Key(part.argument(0), part.argument(1), dropped == NONE ? own : dropped),
          whole.factor(),
          true,
          site);
    }
  }

  /** Adds one slot of a push. */
  void addSlot(Push.Slot slot, long padding, Product factor, Site site) {
    Term ids = slot.ids().flat();
    Term rows = slot.rows().flat();
    Optional<Lookups.Mask> mask =
        rows.isBinary("matmul_v2")
                && rows.x().isTranspose()
                && !rows.op().flag("trans_x")
                && !rows.op().flag("trans_y")
            ? Lookups.mask(rows.x().x())
                .filter(found -> ids.isConstant((double) found.id()) && padding != found.id())
            : Optional.empty();
    if (mask.isPresent()) {
      paddingRows.put(
          withoutFactors(new Key(mask.get().ids(), rows.y(), mask.get().id()), factor), site);
    } else {
      add(new Key(ids, rows, padding), factor, false, site);
    }
  }

  private void add(Key key, Product factor, boolean merged, Site site) {
    Piece piece = withoutFactors(key, factor);
    Term ids = piece.key().ids();
    Term rows = piece.key().rows();
    Contribution contribution = new Contribution(piece.key(), piece.factor(), merged, site);
    long count = ids.op().integer("num", 0);
    if (isColumn(ids, count)
        && isColumn(rows, count)
        && ids.position() == rows.position()
        && splitsEachRow(ids, count)) {
      Piece whole =
          withoutFactors(new Key(ids.x().flat(), rows.x(), key.dropped()), piece.factor());
      columns
          .computeIfAbsent(
              new Columns(whole, count),
              unused -> MultimapBuilder.treeKeys().arrayListValues().build())
          .put(ids.position(), contribution);
    } else {
      contributions.add(contribution);
    }
  }

  private static boolean isColumn(Term term, long count) {
    return term.is("split", Slots.OUT)
        && term.inputs(Slots.X).size() == 1
        && term.op().integer("axis", 0) == 1
        && term.op().integer("num", 0) == count;
  }

  private static boolean splitsEachRow(Term ids, long count) {
    Term matrix = ids.x();
    return (matrix.isTranspose() && matrix.x().isTranspose() ? matrix.x().x() : matrix)
        .isMatrixOf(count);
  }

  private Piece withoutFactors(Key key, Product outer) {
    Term rows = key.rows().flat();
    Product factor = outer;
    while (rows.isBinary("elementwise_mul")) {
      factor = factor.times(input.product(rows.y()));
      rows = rows.x().flat();
    }
    return new Piece(new Key(key.ids(), rows, key.dropped()), factor);
  }

  /** The contributions, with columns and padding rows put back where they came from. */
  ListMultimap<Key, Contribution> rejoined() {
    List<Contribution> all = new ArrayList<>(contributions);
    columns.forEach(
        (of, parts) -> {
          while (parts.keySet().size() == of.count()) {
            Contribution first = parts.values().iterator().next();
            List.copyOf(parts.keySet()).forEach(column -> parts.get(column).remove(0));
            all.add(
                new Contribution(
                    of.whole().key(), of.whole().factor(), first.merged(), first.site()));
          }
          all.addAll(parts.values());
        });
    ListMultimap<Key, Contribution> byKey =
        MultimapBuilder.linkedHashKeys().arrayListValues().build();
    for (Contribution each : all) {
      List<Site> rest = paddingRows.get(new Piece(each.key(), each.factor()));
      long dropped = each.key().dropped();
      if (!rest.isEmpty()) {
        rest.remove(0);
        dropped = NONE;
      }
      // Whether a row is trained makes no difference if nothing reads it.
      Key key = new Key(each.key().ids(), each.key().rows(), dropped == unreadRow ? NONE : dropped);
      byKey.put(key, new Contribution(key, each.factor(), each.merged(), each.site()));
    }
    paddingRows.forEach(
        (piece, site) -> {
          Term only = input.side().terms().symbol("only the padding rows of", piece.key().rows());
          Key key = new Key(piece.key().ids(), only, NONE);
          byKey.put(key, new Contribution(key, piece.factor(), false, site));
        });
    return byKey;
  }
}
