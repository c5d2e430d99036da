package scull.report.diff;

import static java.util.Objects.requireNonNull;
import static scull.report.diff.Pairing.NONE;

import com.google.common.collect.BiMap;
import com.google.common.collect.HashBiMap;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.common.collect.Sets;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import scull.ir.Attribute;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.diagnostic.SourceLine;
import scull.ir.diagnostic.Wording;

/** Compares two programs block by block. Blocks are paired through the ops that run them. */
final class ProgramDiff {
  private final String file;
  private final Program before;
  private final Program after;
  private final Order orderBefore;
  private final Order orderAfter;
  private final BiMap<Integer, Integer> blocks = HashBiMap.create();
  private final Deque<Integer> pending = new ArrayDeque<>();
  private final List<Change> changes = new ArrayList<>();

  private ProgramDiff(String file, Program before, Program after) {
    this.file = file;
    this.before = before;
    this.after = after;
    this.orderBefore = new Order(before);
    this.orderAfter = new Order(after);
  }

  static List<Change> of(String file, Program before, Program after) {
    return new ProgramDiff(file, before, after).all();
  }

  private List<Change> all() {
    changed(Change.Subject.PROGRAM, "header", "", "", Fields.of(before).against(Fields.of(after)));
    // After block 0 and all that it runs, those that no paired op runs are paired in order.
    int other = 0;
    for (int block = 0; block < before.blocks().size(); block++) {
      while (blocks.containsValue(other)) {
        other++;
      }
      pair(block, other);
      while (!pending.isEmpty()) {
        int next = pending.remove();
        compare(next, requireNonNull(blocks.get(next)));
      }
    }
    for (int block = 0; block < before.blocks().size(); block++) {
      Integer paired = blocks.get(block);
      if (paired == null) {
        lone(Change.Subject.BLOCK, "" + block, size(before.blocks().get(block)), true);
      } else {
        compareNesting(block, paired);
      }
    }
    for (int block = 0; block < after.blocks().size(); block++) {
      if (!blocks.containsValue(block)) {
        lone(Change.Subject.BLOCK, "" + block, size(after.blocks().get(block)), false);
      }
    }
    return changes;
  }

  private void pair(int a, int b) {
    if (a >= 0
        && a < before.blocks().size()
        && b >= 0
        && b < after.blocks().size()
        && !blocks.containsKey(a)
        && !blocks.containsValue(b)) {
      blocks.put(a, b);
      pending.add(a);
    }
  }

  private void compareNesting(int first, int second) {
    Block a = before.blocks().get(first);
    Block b = after.blocks().get(second);
    List<Change.Field> fields = new ArrayList<>();
    compareReference("parent", a.parent(), b.parent(), fields);
    compareReference("forward block", a.forwardBlock(), b.forwardBlock(), fields);
    if (!a.residue().equals(b.residue())) {
      fields.add(
          new Change.Field(
              "unknown fields",
              Optional.of(a.residue().base64()),
              Optional.of(b.residue().base64())));
    }
    changed(Change.Subject.BLOCK, "" + first, "block " + first, "block " + second, fields);
  }

  private void compareReference(String name, int a, int b, List<Change.Field> fields) {
    if (blocks.getOrDefault(a, a) != b) {
      fields.add(new Change.Field(name, Optional.of("block " + a), Optional.of("block " + b)));
    }
  }

  private void compare(int first, int second) {
    compareVars(first, second);
    List<Op> a = before.blocks().get(first).ops();
    List<Op> b = after.blocks().get(second).ops();
    Pairing pairing = new Pairing(a, b);
    // An op that only one side has is reported itself, and moves no other.
    List<Map<String, Integer>> writersA =
        orderBefore.lastWriters(first, op -> pairing.inAfter(op) != NONE);
    List<Map<String, Integer>> writersB =
        orderAfter.lastWriters(second, op -> pairing.inBefore(op) != NONE);
    for (int i = 0; i < a.size(); i++) {
      Op op = a.get(i);
      int j = pairing.inAfter(i);
      if (j == NONE) {
        lone(Change.Subject.OP, name(op), place(first, i, op), true);
        continue;
      }
      List<Change.Field> fields = compareOps(op, b.get(j));
      List<Change.Field> moves = moves(pairing, i, writersA.get(i), writersB.get(j));
      if (!fields.isEmpty() || !moves.isEmpty()) {
        changes.add(
            new Change(
                file,
                fields.isEmpty() ? Change.Kind.MOVED : Change.Kind.CHANGED,
                Change.Subject.OP,
                name(op),
                Optional.of(place(first, i, op)),
                Optional.of(place(second, j, b.get(j))),
                ImmutableList.copyOf(Iterables.concat(fields, moves))));
      }
    }
    for (int j = 0; j < b.size(); j++) {
      if (pairing.inBefore(j) == NONE) {
        lone(Change.Subject.OP, name(b.get(j)), place(second, j, b.get(j)), false);
      }
    }
  }

  /** Also pairs the blocks that the two run. */
  private List<Change.Field> compareOps(Op a, Op b) {
    List<Change.Field> fields = new ArrayList<>(Fields.of(a).against(Fields.of(b)));
    List<Integer> bodiesA = bodies(a);
    List<Integer> bodiesB = bodies(b);
    for (int body = 0; body < Math.min(bodiesA.size(), bodiesB.size()); body++) {
      pair(bodiesA.get(body), bodiesB.get(body));
      compareReference("body", bodiesA.get(body), bodiesB.get(body), fields);
    }
    return fields;
  }

  /** The variables for which an op of A and its partner see different last writers. */
  private List<Change.Field> moves(
      Pairing pairing, int op, Map<String, Integer> writersA, Map<String, Integer> writersB) {
    Set<String> inA = orderBefore.touched(pairing.before().get(op));
    Set<String> inB = orderAfter.touched(pairing.after().get(pairing.inAfter(op)));
    List<Change.Field> moves = new ArrayList<>();
    for (String name : new TreeSet<>(Sets.intersection(inA, inB))) {
      int x = writersA.getOrDefault(name, NONE);
      int y = writersB.getOrDefault(name, NONE);
      boolean same = (x == NONE ? NONE : pairing.inAfter(x)) == y;
      // A writer whose own outputs changed is reported itself, and is no move.
      if (!same
          && !pairing.gainsOrLoses(name, x)
          && !(y != NONE && pairing.gainsOrLoses(name, pairing.inBefore(y)))) {
        String what =
            name.equals(Order.EFFECTS) ? "last op with side effects" : "last write of " + name;
        moves.add(new Change.Field(what, writer(pairing.before(), x), writer(pairing.after(), y)));
      }
    }
    return moves;
  }

  private void compareVars(int first, int second) {
    Map<String, Var> a = vars(before.blocks().get(first));
    Map<String, Var> b = vars(after.blocks().get(second));
    a.forEach(
        (name, variable) -> {
          Var other = b.remove(name);
          if (other == null) {
            lone(Change.Subject.VAR, name, declared(first, variable), true);
          } else {
            changed(
                Change.Subject.VAR,
                name,
                declared(first, variable),
                declared(second, other),
                Fields.of(variable).against(Fields.of(other)));
          }
        });
    b.forEach(
        (name, variable) -> lone(Change.Subject.VAR, name, declared(second, variable), false));
  }

  private void changed(
      Change.Subject subject, String name, String a, String b, List<Change.Field> fields) {
    if (!fields.isEmpty()) {
      changes.add(
          Change.of(
              file, subject, name, Optional.of(a), Optional.of(b), ImmutableList.copyOf(fields)));
    }
  }

  private void lone(Change.Subject subject, String name, String place, boolean isBefore) {
    Optional<String> at = Optional.of(place);
    changes.add(
        Change.of(
            file,
            subject,
            name,
            at.filter(unused -> isBefore),
            at.filter(unused -> !isBefore),
            ImmutableList.of()));
  }

  private static List<Integer> bodies(Op op) {
    return op.attributes().stream()
        .sorted(Comparator.comparing(Attribute::name))
        .flatMap(attribute -> Op.of("").with("", attribute.value()).subBlocks().stream())
        .toList();
  }

  private static Map<String, Var> vars(Block block) {
    Map<String, Var> vars = new TreeMap<>();
    block.vars().forEach(variable -> vars.put(variable.name(), variable));
    return vars;
  }

  private static Optional<String> writer(List<Op> ops, int index) {
    return index == NONE
        ? Optional.empty()
        : Optional.of("op " + index + " (" + ops.get(index).type() + ")");
  }

  private static String name(Op op) {
    return (op.outputNames().isEmpty() ? "" : Wording.list(op.outputNames()) + " = ")
        + op.type()
        + "("
        + Wording.list(op.inputNames())
        + ")";
  }

  private static String place(int block, int index, Op op) {
    return "op "
        + index
        + within(block)
        + SourceLine.of(op).map(line -> ", built at " + line).orElse("");
  }

  private static String declared(int block, Var variable) {
    return Fields.type(variable.type()) + within(block);
  }

  private static String within(int block) {
    return block == 0 ? "" : " in block " + block;
  }

  private static String size(Block block) {
    return Wording.count(block.ops().size(), "op")
        + ", "
        + Wording.count(block.vars().size(), "variable");
  }
}
