package scull.verify.symbolic;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.UnaryOperator;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Slot;
import scull.ir.Value;
import scull.ir.op.Lookup;

/** The blocks of branches and loops. They are compared as written, and not run. */
final class Bodies {
  /** A block's text as a term, and the variables outside it that it uses. */
  record Body(Term text, Set<String> reads, Set<String> writes) {}

  private final Map<Integer, Body> bodies = new HashMap<>();

  Bodies(Program program, Side side) {
    // An op only runs blocks after its own, so going backwards meets inner blocks first.
    for (Block block : program.blocks().subList(1, program.blocks().size()).reverse()) {
      bodies.put(block.index(), summarize(program, block, side));
    }
  }

  Body of(int block) {
    return requireNonNull(bodies.get(block));
  }

  private Body summarize(Program program, Block block, Side side) {
    Set<String> own = new HashSet<>();
    block.vars().forEach(var -> own.add(var.name()));
    if (block.forwardBlock() > 0) {
      program.blocks().get(block.forwardBlock()).vars().forEach(var -> own.add(var.name()));
    }
    Map<String, String> numbered = new HashMap<>();
    UnaryOperator<String> spelling =
        name ->
            own.contains(name) && !side.isUsersName(name)
                ? numbered.computeIfAbsent(name, unused -> "#" + numbered.size())
                : name;
    Set<String> reads = new TreeSet<>();
    Set<String> writes = new TreeSet<>();
    List<Term> lines = new ArrayList<>();
    for (Op op : block.ops()) {
      reads.addAll(op.inputNames());
      writes.addAll(op.outputNames());
      List<Term> inner = new ArrayList<>();
      for (int index : op.subBlocks()) {
        inner.add(of(index).text());
        reads.addAll(of(index).reads());
        writes.addAll(of(index).writes());
      }
      Op spelt = op.renameInputs(spelling).renameOutputs(spelling);
      String names = slots(spelt.outputs()) + " from " + slots(spelt.inputs());
      Map<String, Value> attributes = Attributes.meaningful(op);
      // A block hands on only dense gradients, in whichever form its lookups make them.
      Lookup.gradient(op).ifPresent(unused -> attributes.remove("is_sparse"));
      Term.Call call =
          new Term.Call(op.type(), List.of(), side.terms().settings(attributes), names);
      Term line = side.terms().of(Term.Kind.CALL, call, inner, op);
      lines.add(line);
    }
    reads.removeAll(own);
    writes.removeAll(own);
    return new Body(side.terms().of(Term.Kind.SYMBOL, "a block", lines, null), reads, writes);
  }

  private static Map<String, List<String>> slots(List<Slot> slots) {
    Map<String, List<String>> sorted = new TreeMap<>();
    slots.forEach(slot -> sorted.put(slot.name(), slot.arguments()));
    return sorted;
  }
}
