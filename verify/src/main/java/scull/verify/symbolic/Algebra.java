package scull.verify.symbolic;

import com.google.common.collect.Multiset;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.op.Slots;
import scull.ir.shape.Reshapes;
import scull.ir.shape.Shape;

/** The few operations in which every way to write a layer, a reshape or a slice comes out. */
final class Algebra {
  private static final int MOST_ADDENDS = 1 << 16;

  private final Terms terms;

  /** What each reshape was first made of, so that reshapes in a row count as one. */
  private final Map<Term, Shaped> unshaped = new HashMap<>();

  private final Map<List<Object>, Op> ops = new HashMap<>();

  Algebra(Terms terms) {
    this.terms = terms;
  }

  /** One run of a pure op. */
  Term call(Op op, Map<String, List<Term>> inputs) {
    List<Term.Arity> arities = new ArrayList<>();
    List<Term> arguments = new ArrayList<>();
    for (Map.Entry<String, List<Term>> slot : new TreeMap<>(inputs).entrySet()) {
      arities.add(new Term.Arity(slot.getKey(), slot.getValue().size()));
      arguments.addAll(slot.getValue());
    }
    return terms.call(new Term.Call(op.type(), arities, terms.settings(op), ""), arguments, op);
  }

  Term result(Term call, String slot, int index) {
    return terms.result(call, slot, index);
  }

  /** An op that has just this attribute. It is made once, so that its settings are too. */
  Op op(String type, String attribute, List<Long> value) {
    return ops.computeIfAbsent(
        List.of(type, attribute, value),
        unused ->
            attribute.isEmpty() ? Op.of(type) : Op.of(type).with(attribute, Value.longs(value)));
  }

  Op op(String type) {
    return op(type, "", List.of());
  }

  Shaped map(Op op, Shaped x, Shape shape) {
    return new Shaped(result(call(op, Map.of(Slots.X, List.of(x.term()))), Slots.OUT, 0), shape);
  }

  Shaped sum(Shaped x, Shaped y) {
    return new Shaped(terms.sum(List.of(x.term(), y.term())), x.shape());
  }

  Shaped reshape(Shaped x, Shape shape) {
    Term term = x.term();
    if (x.shape().declared().equals(shape.declared())) {
      return new Shaped(term, shape);
    }
    if (term.kind() == Term.Kind.VIEW && term.arguments().size() == 2) {
      return new Shaped(
          terms.of(Term.Kind.VIEW, shape.declared(), term.argument(0), term.argument(1)), shape);
    }
    Shaped first = unshaped.getOrDefault(term, x);
    if (first.shape().declared().equals(shape.declared())) {
      return new Shaped(first.term(), shape);
    }
    Shaped result = map(op("reshape2", "shape", shape.declared()), first, shape);
    unshaped.putIfAbsent(result.term(), first);
    return result;
  }

  Shaped transpose(Shaped x, List<Long> order) {
    return map(op("transpose2", "axis", order), x, Reshapes.transposed(x.shape(), order));
  }

  /** A matrix of one row, with that row in each of so many. */
  Shaped repeatRow(Shaped row, long rows) {
    return map(op("a repeated row"), row, row.shape().with(0, rows));
  }

  Shaped addRows(Shaped matrix) {
    return map(op("a sum of rows"), matrix, matrix.shape().with(0, 1));
  }

  /** So many elements of each row, as a matrix. */
  Shaped columns(Shaped x, long first, long width) {
    return map(
        op("slice", "columns", List.of(first, first + width)),
        asMatrix(x),
        Shape.matrix(x.shape().rows(), width));
  }

  /** Zeros, but for the columns from {@code first} on. That of a sum is the sum of its addends'. */
  Term padded(Shaped columns, long first, Shape whole) {
    Shaped matrix = asMatrix(columns);
    List<Long> place = new ArrayList<>(List.of(first, first + matrix.shape().width()));
    place.addAll(whole.declared());
    Op padding = op("slice_grad", "columns and shape", place);
    Multiset<Term> addends = Terms.addends(matrix.term());
    List<Term> parts = new ArrayList<>();
    for (Term addend : addends.size() > MOST_ADDENDS ? List.of(matrix.term()) : addends) {
      parts.add(map(padding, new Shaped(addend, matrix.shape()), whole).term());
    }
    return terms.sum(parts);
  }

  private Shaped asMatrix(Shaped x) {
    return reshape(x, Shape.matrix(x.shape().rows(), x.shape().width()));
  }
}
