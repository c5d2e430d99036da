package scull.verify.symbolic;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Streams;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.op.Lookup;
import scull.ir.op.Slots;
import scull.plan.facts.RowFormat;

/**
 * Gives lookups and their gradients one form, however ids and rows were cast, reshaped or merged.
 * The same rules apply on both sides of a comparison.
 */
public final class Lookups {
  /** A column that holds 1 where the ids are {@code id}, and 0 elsewhere. */
  public record Mask(Term ids, long id) {}

  private final Terms terms;
  private final Map<Term, Term> distinctIds;

  private final Set<Term> withSequences = new HashSet<>();

  Lookups(Side side) {
    this.terms = side.terms();
    this.distinctIds = side.distinctIds;
  }

  /** The result of a lookup or a pull. */
  public Term rows(
      Term table, long width, Term ids, TensorType idType, long padding, boolean dropsLastExtent) {
    int extents = Math.max(0, idType.rank() - (dropsLastExtent ? 1 : 0));
    List<Long> shape = new ArrayList<>(idType.shape().subList(0, extents));
    if (extents > 0) {
      // Paddle does not hold data to the declared batch size.
      shape.set(0, TensorType.UNKNOWN);
    }
    shape.add(width);
    Term rows = terms.of(Term.Kind.ROWS, padding, table, ids.flat());
    Term sequences =
        idType.lodLevel() > 0 || withSequences.contains(ids) ? narrow(ids) : noSequences();
    return Collections.frequency(shape, TensorType.UNKNOWN) > 1
        ? shapedLike(rows, sequences, ids, extents, width)
        : terms.of(Term.Kind.VIEW, ImmutableList.copyOf(shape), rows, sequences);
  }

  /**
   * If these are the distinct ids of a merged gradient, the sum of the lists that they are from.
   */
  public Optional<Term> mergedFrom(Term ids) {
    return Optional.ofNullable(distinctIds.get(ids.flat()));
  }

  public static Optional<Mask> mask(Term term) {
    return term.isUnary("cast") && term.x().isBinary("equal") && term.x().y().constant().isPresent()
        ? Optional.of(new Mask(term.x().x().flat(), (long) term.x().y().constant().getAsDouble()))
        : Optional.empty();
  }

  /** What a lookup's gradient op gives. Only a dense gradient leaves the padding's rows out. */
  public Term gradient(Machine machine, Site site, boolean keepsForm) {
    Lookup lookup = new Lookup(site.op());
    Term rows = machine.read(site, lookup.outputGradient());
    boolean sparse = lookup.hasSparseGradient();
    Term.Scatter how = new Term.Scatter(sparse ? -1 : lookup.padding(), sparse && keepsForm);
    Term ids = machine.read(site, lookup.ids());
    Optional<Term> merged =
        how.equals(new Term.Scatter(-1, false)) && !sparse
            ? mergedByPosition(ids, rows)
            : Optional.empty();
    if (merged.isPresent()) {
      return merged.get();
    }
    if (rows.isConstant(0)) {
      return ids.constant().orElse(0) < 0 ? terms.spareRow() : rows;
    }
    return terms.of(Term.Kind.SCATTER, how, ids.flat(), rows.flat());
  }

  /** The dense gradient that a sparse one adds. It may have zeros for the rows of one id. */
  Term asDense(Term gradient) {
    if (!gradient.detail().equals(new Term.Scatter(-1, true))) {
      return gradient;
    }
    Term ids = gradient.argument(0);
    Term rows = gradient.argument(1);
    if (rows.is("where", List.of("Condition", Slots.X, Slots.Y))
        && rows.x().is("fill_constant_batch_size_like")
        && rows.x().op().number("value", 0) == 0
        && rows.x().op().text("str_value").isEmpty()) {
      Term pads = rows.inputs("Condition").get(0);
      if (pads.isBinary("equal")
          && pads.x().isMatrixOf(1)
          && pads.x().flat().equals(ids)
          && pads.y().constant().isPresent()) {
        Term.Scatter how = new Term.Scatter((long) pads.y().constant().getAsDouble(), false);
        return terms.of(Term.Kind.SCATTER, how, ids, rows.y().flat());
      }
    }
    return terms.of(Term.Kind.SCATTER, new Term.Scatter(-1, false), ids, rows);
  }

  boolean runs(Machine machine, Site site) {
    Op op = site.op();
    if (Lookup.gradient(op).isPresent() && op.outputNames().size() == 1) {
      machine.write(site, op.outputNames().get(0), gradient(machine, site, true));
      return true;
    }
    Lookup lookup = Lookup.forward(op).orElse(null);
    if (lookup == null) {
      return false;
    }
    Optional<TensorType> table = machine.tensor(lookup.table()).filter(type -> type.rank() == 2);
    Optional<TensorType> ids = machine.tensor(lookup.ids());
    if (table.isEmpty() || ids.isEmpty()) {
      return false;
    }
    machine.write(
        site,
        lookup.output(),
        rows(
            machine.read(site, lookup.table()),
            table.get().shape().get(1),
            machine.read(site, lookup.ids()),
            ids.get(),
            lookup.padding(),
            lookup.dropsLastExtent()));
    return true;
  }

  Term simplify(Machine machine, Op op, Term result) {
    // A cast keeps the sequences of its input, even if its result is declared without them.
    if (result.widensIntegers()
        && op.firstInput(Slots.X)
            .flatMap(machine::tensor)
            .filter(type -> type.lodLevel() > 0)
            .isPresent()) {
      withSequences.add(result);
    }
    if (result.is("scatter_nd_add", List.of(Slots.X, "Index", "Updates"))) {
      return merged(result).orElse(result);
    }
    boolean rearranges = result.is("reshape2") || result.is("lod_reset");
    if (!rearranges || result.inputs(Slots.X).size() != 1 || result.x().kind() != Term.Kind.VIEW) {
      return result;
    }
    Term view = result.x();
    if (result.isBinary("lod_reset") && !result.op().flag("append")) {
      List<Term> arguments = new ArrayList<>(view.arguments());
      arguments.set(1, narrow(result.y()));
      return terms.of(Term.Kind.VIEW, view.detail(), arguments, null);
    }
    List<Long> shape = result.op().integers("shape");
    if (result.isUnary("reshape2") && !shape.contains(0L)) {
      return terms.of(Term.Kind.VIEW, shape, view.argument(0), view.argument(1));
    }
    return result.is("reshape2", List.of(Slots.X, "Shape"))
        ? reshapedAtRunTime(view, result.inputs("Shape").get(0)).orElse(result)
        : result;
  }

  /** A tensor, and how many of its first extents this term lists. */
  public static Optional<Map.Entry<Term, Long>> leadingExtents(Term term) {
    if (!term.is("slice", List.of("Input"))) {
      return Optional.empty();
    }
    Term shape = term.inputs("Input").get(0);
    List<Long> ends = term.op().integers("ends");
    return shape.is("shape", List.of("Input"))
            && term.op().integers("starts").equals(List.of(0L))
            && ends.size() == 1
        ? Optional.of(Map.entry(shape.inputs("Input").get(0), ends.get(0)))
        : Optional.empty();
  }

  private Optional<Term> reshapedAtRunTime(Term view, Term shape) {
    List<Term> parts = shape.inputs(Slots.X);
    if (!shape.is("concat") || parts.size() != 2 || parts.get(1).constant().isEmpty()) {
      return Optional.empty();
    }
    long width = (long) parts.get(1).constant().getAsDouble();
    return leadingExtents(parts.get(0))
        .map(
            like ->
                shapedLike(
                    view.argument(0), view.argument(1), like.getKey(), like.getValue(), width));
  }

  private Term shapedLike(Term rows, Term sequences, Term ids, long extents, long width) {
    String shape = "[" + extents + " extents of the ids, " + width + "]";
    return terms.of(Term.Kind.VIEW, shape, rows, sequences, narrow(ids));
  }

  /** Rows that are added up for each distinct id are the gradient of the lookups that gave them. */
  private Optional<Term> merged(Term result) {
    Term zeros = result.x();
    Term positions = result.inputs("Index").get(0).flat();
    Term rows = result.inputs("Updates").get(0);
    if (!zeros.is("fill_constant_batch_size_like", List.of("Input"))
        || zeros.op().number("value", 0) != 0
        || !positions.is("unique", "Index")
        || positions.inputs(Slots.X).size() != 1) {
      return Optional.empty();
    }
    Term distinct = zeros.inputs("Input").get(0);
    List<Term> ids = stacked(positions.x().flat());
    if (!distinct.is("unique")
        || !distinct.argument(0).equals(positions.argument(0))
        || ids.isEmpty()
        || ids.size() != stacked(rows).size()) {
      return Optional.empty();
    }
    distinctIds.put(distinct, terms.sum(ids));
    return Optional.of(
        terms.sum(Streams.zip(ids.stream(), stacked(rows).stream(), this::scatter).toList()));
  }

  /**
   * The same, by a gradient op. Its lists start with a key that is never sent, and zeros for it.
   */
  private Optional<Term> mergedByPosition(Term positions, Term all) {
    if (!positions.is("unique", "Index") || positions.inputs(Slots.X).size() != 1) {
      return Optional.empty();
    }
    List<Term> ids = stacked(positions.x().flat());
    List<Term> rows = stacked(all);
    if (ids.size() < 2
        || ids.size() != rows.size()
        || !ids.get(0).isConstant((double) RowFormat.SKIPPED_KEY)
        || !rows.get(0).isConstant(0)) {
      return Optional.empty();
    }
    distinctIds.put(
        distinctAt(positions),
        terms.sum(ids.stream().skip(1).flatMap(list -> Joined.parts(list).stream()).toList()));
    return Optional.of(
        terms.sum(Streams.zip(ids.stream(), rows.stream(), this::scatter).skip(1).toList()));
  }

  /** The distinct values that the positions from a {@code unique} op refer to. */
  public Term distinctAt(Term positions) {
    return terms.result(positions.argument(0), Slots.OUT, 0);
  }

  private static List<Term> stacked(Term term) {
    return term.is("concat") && term.op().integer("axis", 0) == 0
        ? term.inputs(Slots.X).stream().map(Term::flat).toList()
        : List.of();
  }

  private Term scatter(Term ids, Term rows) {
    if (Joined.pair(ids, rows)) {
      return terms.sum(
          Streams.zip(
                  Joined.parts(ids).stream(),
                  Joined.parts(rows).stream().map(Term::flat),
                  this::scatter)
              .toList());
    }
    Optional<Mask> dropped =
        rows.isBinary("elementwise_sub")
                && rows.y().isBinary("elementwise_mul")
                && rows.y().x().equals(rows.x())
            ? mask(rows.y().y()).filter(mask -> mask.ids().equals(ids))
            : Optional.empty();
    return terms.of(
        Term.Kind.SCATTER,
        new Term.Scatter(dropped.map(Mask::id).orElse(-1L), false),
        ids,
        dropped.isPresent() ? rows.x().flat() : rows);
  }

  private Term noSequences() {
    return terms.symbol("no sequences");
  }

  private static Term narrow(Term ids) {
    return ids.widensIntegers() ? ids.x() : ids;
  }
}
