package scull.ir.edit;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;

/**
 * A batch of changes to block 0. Positions always refer to the program as it was, so a pass can
 * gather changes in any order and apply them in one linear sweep.
 */
public final class Edit {
  private final Program program;
  private final String prefix;
  private final Map<String, Var> vars = new LinkedHashMap<>();
  private final Map<Integer, List<Op>> replacements = new HashMap<>();
  private final ListMultimap<Integer, Op> ahead = ArrayListMultimap.create();
  private final ListMultimap<Integer, Op> behind = ArrayListMultimap.create();
  private final Map<String, Integer> nextSuffix = new HashMap<>();
  private boolean redeclared;

  /**
   * @param prefix starts every fresh name; no name of the user's may start with it
   */
  public Edit(Program program, String prefix) {
    this.program = program;
    this.prefix = prefix;
    program.root().vars().forEach(var -> vars.put(var.name(), var));
  }

  public void remove(int op) {
    replace(op, List.of());
  }

  public void replace(int op, List<Op> ops) {
    replacements.put(op, List.copyOf(ops));
  }

  public void insertBefore(int op, List<Op> ops) {
    ahead.putAll(op, ops);
  }

  public void insertAfter(int op, List<Op> ops) {
    behind.putAll(op, ops);
  }

  /** Adds ops ahead of all of the program's, after those that were prepended earlier. */
  public void prepend(List<Op> ops) {
    behind.putAll(-1, ops);
  }

  public void append(List<Op> ops) {
    ahead.putAll(program.root().ops().size(), ops);
  }

  /** Declares a variable, or replaces the declaration of that name. */
  public void declare(Var var) {
    redeclared |= !var.equals(vars.put(var.name(), var));
  }

  public boolean declares(String name) {
    return vars.containsKey(name);
  }

  public Var var(String name) {
    return requireNonNull(vars.get(name), name);
  }

  public TensorType tensor(String name) {
    return var(name).tensor().orElseThrow();
  }

  /** Declares a new tensor, with a name that starts with the prefix and the hint. */
  public String temporary(String hint, TensorType type) {
    String name;
    do {
      name = prefix + hint + "_" + (nextSuffix.merge(hint, 1, Integer::sum) - 1);
    } while (vars.containsKey(name));
    declare(Var.of(name, type));
    return name;
  }

  /** Starts a run of new ops, whose temporaries this edit declares. */
  public Emitter emitter(OpRole role) {
    return new Emitter(this, role);
  }

  /** The same program if nothing changed, so that its analyses still serve. */
  public Program apply() {
    if (!redeclared && replacements.isEmpty() && ahead.isEmpty() && behind.isEmpty()) {
      return program;
    }
    List<Op> old = program.root().ops();
    List<Op> ops = new ArrayList<>(behind.get(-1));
    for (int index = 0; index < old.size(); index++) {
      if (ahead.containsKey(index)) {
        ops.addAll(ahead.get(index));
      }
      ops.addAll(replacements.getOrDefault(index, List.of(old.get(index))));
      if (behind.containsKey(index)) {
        ops.addAll(behind.get(index));
      }
    }
    ops.addAll(ahead.get(old.size()));
    return program.withRoot(program.root().withOps(ops).withVars(List.copyOf(vars.values())));
  }
}
