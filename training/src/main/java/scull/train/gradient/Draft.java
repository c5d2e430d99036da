package scull.train.gradient;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;

/** The declarations of a program's block 0, as they grow. */
public final class Draft {
  private static final DiagnosticType NO_TENSOR =
      DiagnosticType.error(
          "no-gradient",
          "a gradient needs \"%s\", which is not declared as a tensor",
          "save the program again");

  private final Program program;
  private final Map<String, Var> vars = new LinkedHashMap<>();
  private final Set<String> taken = new HashSet<>();
  private final Map<String, Integer> suffixes = new HashMap<>();

  public Draft(Program program) {
    this.program = program;
    program.root().vars().forEach(var -> vars.put(var.name(), var));
    program.root().vars().stream()
        .filter(var -> var.is(Var.Flag.FEED) || var.is(Var.Flag.PARAMETER))
        .forEach(var -> taken.add(var.name()));
    program
        .allOps()
        .forEach(
            op -> {
              taken.addAll(op.distinctInputs());
              taken.addAll(op.distinctOutputs());
            });
  }

  /** A program that was cloned for testing still declares its gradients. Their names are free. */
  public boolean has(String name) {
    return taken.contains(name);
  }

  public Var var(String name) {
    return requireNonNull(vars.get(name), name);
  }

  public TensorType type(String name) {
    return Optional.ofNullable(vars.get(name))
        .flatMap(Var::tensor)
        .orElseThrow(() -> new ScullException(NO_TENSOR.with(name)));
  }

  /** Declares a variable, or declares it anew. */
  public void put(Var var) {
    vars.put(var.name(), var);
    taken.add(var.name());
  }

  /** Declares a tensor under this name or, if that is taken, a similar one. */
  public String fresh(String wish, TensorType type) {
    String name = wish;
    while (has(name)) {
      name = wish + "@" + suffixes.merge(wish, 1, Integer::sum);
    }
    put(Var.of(name, type));
    return name;
  }

  public void makeSparse(String name) {
    put(var(name).withType(VarType.of(VarType.Kind.SELECTED_ROWS, type(name))));
  }

  public Program withOps(List<Op> ops) {
    return program.withRoot(program.root().withVars(new ArrayList<>(vars.values())).withOps(ops));
  }
}
