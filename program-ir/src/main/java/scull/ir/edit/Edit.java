package scull.ir.edit;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;

/**
 * A batch of changes to block 0. Positions always refer to the program as it was, so a pass can
 * gather changes in any order and apply them in one linear sweep.
 */
public final class Edit {
  private static final DiagnosticType NO_TENSOR =
      DiagnosticType.error(
          "not-a-tensor",
          "\"%s\" is used as a tensor, but block 0 does not declare it as one",
          "the program is damaged or was edited: save it again, or correct the declaration");

  private final Program program;
  private final String prefix;
  private final Map<String, Var> declared = new LinkedHashMap<>();
  private final Map<Integer, List<Op>> replacements = new HashMap<>();
  private final ListMultimap<Integer, Op> ahead = ArrayListMultimap.create();
  private final ListMultimap<Integer, Op> behind = ArrayListMultimap.create();
  private final Map<String, Integer> nextSuffix = new HashMap<>();
  private final BitSet touched = new BitSet();

  /**
   * @param prefix starts every fresh name; no name of the user's may start with it
   */
  public Edit(Program program, String prefix) {
    this.program = program;
    this.prefix = prefix;
  }

  public void remove(int op) {
    replace(op, List.of());
  }

  public void replace(int op, List<Op> ops) {
    touched.set(op);
    replacements.put(op, List.copyOf(ops));
  }

  public void insertBefore(int op, List<Op> ops) {
    touched.set(op);
    ahead.putAll(op, ops);
  }

  public void insertAfter(int op, List<Op> ops) {
    touched.set(Math.max(op, 0));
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
    if (!var.equals(find(var.name()))) {
      declared.put(var.name(), var);
    }
  }

  public boolean declares(String name) {
    return find(name) != null;
  }

  public Var var(String name) {
    Var var = find(name);
    if (var == null) {
      throw new ScullException(NO_TENSOR.with(name));
    }
    return var;
  }

  private @Nullable Var find(String name) {
    Var changed = declared.get(name);
    return changed != null ? changed : Dataflow.of(program).var(name).orElse(null);
  }

  public TensorType tensor(String name) {
    return var(name).tensor().orElseThrow(() -> new ScullException(NO_TENSOR.with(name)));
  }

  /** Declares a new tensor, with a name that starts with the prefix and the hint. */
  public String temporary(String hint, TensorType type) {
    String name;
    do {
      name = prefix + hint + "_" + (nextSuffix.merge(hint, 1, Integer::sum) - 1);
    } while (declares(name));
    declare(Var.of(name, type));
    return name;
  }

  /** Starts a run of new ops, whose temporaries this edit declares. */
  public Emitter emitter(OpRole role) {
    return new Emitter(this, role);
  }

  /** The same program if nothing changed, so that its analyses still serve. */
  public Program apply() {
    boolean sameOps = replacements.isEmpty() && ahead.isEmpty() && behind.isEmpty();
    if (sameOps && declared.isEmpty()) {
      return program;
    }
    Block root = sameOps ? program.root() : program.root().withOps(editedOps());
    return program.withRoot(declared.isEmpty() ? root : root.withVars(editedVars()));
  }

  private List<Op> editedOps() {
    List<Op> old = program.root().ops();
    List<Op> ops = new ArrayList<>(behind.get(-1));
    for (int index = 0; index < old.size(); index++) {
      if (touched.get(index)) {
        ops.addAll(ahead.containsKey(index) ? ahead.get(index) : List.of());
        ops.addAll(replacements.getOrDefault(index, List.of(old.get(index))));
        ops.addAll(behind.containsKey(index) ? behind.get(index) : List.of());
      } else {
        ops.add(old.get(index));
      }
    }
    ops.addAll(ahead.get(old.size()));
    return ops;
  }

  private List<Var> editedVars() {
    Map<String, Var> added = new LinkedHashMap<>(declared);
    List<Var> vars = new ArrayList<>(program.root().vars().size() + added.size());
    for (Var var : program.root().vars()) {
      Var changed = declared.get(var.name());
      vars.add(changed == null ? var : changed);
      if (changed != null) {
        added.remove(var.name());
      }
    }
    vars.addAll(added.values());
    return vars;
  }
}
