package scull.passes.serve;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static scull.ir.op.DataOps.FEED;
import static scull.ir.op.DataOps.FETCH;

import com.google.common.collect.ImmutableList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Function;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.ir.edit.Edit;
import scull.ir.op.DataOps;
import scull.ir.op.Slots;

/**
 * What a saved inference model takes and gives, which it states in ops of its own.
 *
 * <pre>
 * x = feed(X: feed) {col: 0}
 * y = relu(X: x)
 * fetch = fetch(X: y) {col: 0}
 * </pre>
 */
public record Signature(ImmutableList<String> feeds, ImmutableList<String> fetches) {
  static final DiagnosticType RESERVED =
      DiagnosticType.error(
          "reserved-name",
          "the program has a variable \"%s\", and Paddle needs that name for an inference model's own use",
          "rename the variable in the model");

  private static final String COLUMN = "col";

  /** Empty for a program without feed and fetch ops. */
  public static Signature of(Program program) {
    return new Signature(
        byColumn(program, FEED, Op::outputNames), byColumn(program, FETCH, Op::inputNames));
  }

  private static ImmutableList<String> byColumn(
      Program program, String type, Function<Op, List<String>> names) {
    return program.root().ops().stream()
        .filter(op -> op.type().equals(type))
        .sorted(Comparator.comparingLong(op -> op.integer(COLUMN, 0)))
        .flatMap(op -> names.apply(op).stream())
        .distinct()
        .collect(toImmutableList());
  }

  /** The program without feed, fetch and reader ops. What they supplied is marked as a feed. */
  public static Program strip(Program program) {
    Program plain = DataOps.remove(program);
    return plain.withRootVars(
        plain.root().vars().stream().filter(var -> !DataOps.isHolder(var)).toList());
  }

  /**
   * Adds the ops to a program that has none. The feeds stand last to first, as Paddle writes them,
   * since {@code paddle.jit.load} reverses their order and ignores their columns.
   */
  public Program addTo(Program program) {
    Edit edit = new Edit(program, "");
    declare(edit, FEED, VarType.Kind.FEED_MINIBATCH);
    declare(edit, FETCH, VarType.Kind.FETCH_LIST);
    for (int column = feeds.size() - 1; column >= 0; column--) {
      edit.prepend(List.of(op(FEED, FEED, feeds.get(column), column)));
    }
    for (int column = 0; column < fetches.size(); column++) {
      edit.append(List.of(op(FETCH, fetches.get(column), FETCH, column)));
    }
    return edit.apply();
  }

  private static void declare(Edit edit, String holder, VarType.Kind kind) {
    if (edit.declares(holder)) {
      throw new ScullException(RESERVED.with(holder));
    }
    edit.declare(Var.of(holder, VarType.of(kind)).with(Var.Flag.PERSISTABLE, true));
  }

  private static Op op(String type, String from, String to, int column) {
    return Op.of(type)
        .withInput(Slots.X, from)
        .withOutput(Slots.OUT, to)
        .with(COLUMN, Value.of(column))
        .withRole(OpRole.FORWARD);
  }
}
