package scull.pir;

import static java.util.stream.Collectors.toSet;
import static scull.ir.Var.Flag.STOP_GRADIENT;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.common.collect.Sets;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.ir.limit.ProgramLimits;
import scull.ir.op.Optimizer;
import scull.ir.op.Slots;
import scull.pir.graph.Graph;
import scull.pir.graph.Node;
import scull.pir.graph.Tensor;
import scull.pir.lower.Lowering;
import scull.train.gradient.Backward;

/** Turns one graph into a program: a forward, a training or a startup program, whichever it is. */
final class Importer {
  private static final int NEWEST_VERSION = 4;

  static final DiagnosticType NEWER =
      DiagnosticType.warning(
          "pir-version",
          "%s has version %d of the PIR format, and Scull was tested up to version %d, that of Paddle 3.3.1",
          "compare the job's first losses with Paddle's own; ops and attributes that Scull does not know are refused");

  static final DiagnosticType UNMARKED =
      DiagnosticType.warning(
          "pir-unmarked",
          "%s was saved with trainable=False, so it does not say which weights are frozen; all count as trained",
          "save it with trainable=True, which is the default");

  private final Graph graph;
  private final Optional<Training> training;
  private final Names names;
  private final Lowering lowering;
  private final List<String> feeds = new ArrayList<>();
  private final Set<String> results = new LinkedHashSet<>();
  private final Set<String> alwaysDeclared = new HashSet<>();

  Importer(Graph graph) {
    this.graph = graph;
    this.training = Training.of(graph);
    this.names = new Names(graph);
    training.ifPresent(found -> names.suggest(found.loss, "loss"));
    this.lowering =
        new Lowering(
            graph,
            names.all(),
            names.wanted,
            table -> training.map(found -> found.isSparse(table)).orElse(true));
  }

  Imported run() {
    graph.nodes().stream().filter(Names::isInput).forEach(this::declareInput);
    graph.nodes().stream().filter(this::stores).forEach(this::declareStored);
    Program program = training.isPresent() ? step(training.get()) : forward();
    ProgramLimits.require(program, graph.source());
    return new Imported(
        program,
        ImmutableList.copyOf(feeds),
        training.isPresent() ? ImmutableList.of() : ImmutableList.copyOf(results),
        training.isPresent() && graph.nodes().stream().anyMatch(Importer::isScheduledRate),
        warnings());
  }

  /**
   * A program that was traced, and not saved, names no result. It ends with the op that gives it.
   */
  private Program forward() {
    graph.nodes().forEach(this::lower);
    if (results.isEmpty() && !feeds.isEmpty()) {
      graph.nodes().reverse().get(0).result(0).forEach(last -> results.add(lowering.nameOf(last)));
    }
    return program(needed(results, List.of()), results);
  }

  /** Beside what the loss needs, it keeps the predictions that it can, for the user to fetch. */
  private Program step(Training step) {
    Phases phases = Phases.of(graph, step);
    phases.forward().forEach(this::lower);
    String loss = lowering.nameOf(step.loss);
    phases.predictions().forEach(prediction -> results.add(lowering.nameOf(prediction)));
    Set<String> kept = new HashSet<>(Sets.difference(results, Pruning.unavailable(lowering)));
    kept.add(loss);
    lowering.setRole(OpRole.OPTIMIZE);
    phases.update().forEach(node -> lowerUpdate(node, step));
    List<Op> ops = needed(kept, step.faults(graph.source()));
    Program whole = program(ops, kept);
    Set<String> trained = new HashSet<>(step.trained());
    Set<String> gradients = trained.stream().map(Slots::gradientOf).collect(toSet());
    Program forward =
        whole
            .withRootOps(ops.stream().filter(op -> !op.role().isUpdate()).toList())
            .withRootVars(
                whole.root().vars().stream()
                    .filter(var -> !gradients.contains(var.name()))
                    .map(
                        var ->
                            var.persistable() && !trained.contains(var.name())
                                ? var.with(STOP_GRADIENT, true)
                                : var)
                    .toList());
    Backward backward = Backward.of(forward, loss, step.trained());
    step.requireAll(backward.gradients().keySet(), graph.source());
    List<Op> all = new ArrayList<>(backward.program().root().ops());
    ops.stream().filter(op -> op.role().isUpdate()).map(Importer::paired).forEach(all::add);
    return backward.program().withRootOps(all);
  }

  /** The file's own backward ops are written too, and then found to be of no use. */
  private void lowerUpdate(Node node, Training step) {
    if (Names.isOutput(node) && !stores(node)) {
      return;
    }
    lower(node);
    for (Tensor result : node.outputs()) {
      step.parameterOf(result)
          .ifPresent(
              parameter ->
                  lowering.bind(
                      result,
                      Lowering.declaration(
                          Slots.gradientOf(lowering.nameOf(parameter)), parameter)));
      if (step.isSparse(result)) {
        lowering.makeSparse(lowering.nameOf(result));
      }
    }
  }

  private static Op paired(Op op) {
    return Optimizer.of(op)
        .map(Optimizer::parameter)
        .map(name -> op.with(Op.ROLE_VARS, Value.texts(List.of(name, Slots.gradientOf(name)))))
        .orElse(op);
  }

  private void lower(Node node) {
    if (Names.isOutput(node)) {
      for (Tensor value : Names.valueOf(node).stream().toList()) {
        lowering.copy(node, value, Names.of(node));
        node.outputs()
            .forEach(same -> lowering.bind(same, lowering.var(Names.of(node)).orElseThrow()));
        if (!stores(node)) {
          results.add(Names.of(node));
        }
      }
    } else if (!Names.isInput(node)) {
      lowering.add(node);
    }
  }

  private void declareInput(Node node) {
    String name = Names.of(node);
    for (Tensor tensor : node.outputs()) {
      Var var = Lowering.declaration(name, tensor);
      if (tensor.storedAs().isEmpty()) {
        feeds.add(name);
        var = var.with(Var.Flag.FEED, true).with(STOP_GRADIENT, true);
      } else if (node.type().equals(Node.PARAMETER) && !isScheduledRate(node)) {
        var = var.with(Var.Flag.PERSISTABLE, true).with(Var.Flag.PARAMETER, true);
      } else {
        var = var.with(Var.Flag.PERSISTABLE, true).with(STOP_GRADIENT, true);
      }
      lowering.bind(tensor, var);
      if (!Boolean.FALSE.equals(node.attributes().get("persistable"))) {
        alwaysDeclared.add(name);
      }
    }
  }

  /** Whether it gives a variable its first value. Only a startup program has no feeds. */
  private boolean stores(Node node) {
    return node.type().equals("builtin.set_parameter")
        || (node.type().equals("builtin.shadow_output") && feeds.isEmpty() && training.isEmpty());
  }

  private void declareStored(Node node) {
    for (Tensor value : Names.valueOf(node).stream().toList()) {
      lowering.declare(
          Lowering.declaration(Names.of(node), value).with(Var.Flag.PERSISTABLE, true));
    }
  }

  /** A fixed rate is an input that lasts. One that a scheduler sets is saved as a frozen weight. */
  private static boolean isScheduledRate(Node node) {
    return node.type().equals(Node.PARAMETER)
        && Names.of(node).startsWith("learning_rate_")
        && Iterables.all(node.outputs(), Tensor::stopsGradient);
  }

  private List<Op> needed(Set<String> kept, List<Diagnostic> faults) {
    List<Op> ops = Pruning.keep(lowering, kept);
    List<Lowering.Refused> refused =
        ops.stream()
            .flatMap(op -> lowering.refusalOf(op).stream())
            // They only follow from a gradient that was not found.
            .filter(each -> faults.isEmpty() || !each.node().isGradient())
            .toList();
    if (!refused.isEmpty() || !faults.isEmpty()) {
      throw new ScullException(
          ImmutableList.copyOf(Iterables.concat(Refusals.of(refused, graph.source()), faults)));
    }
    return ops;
  }

  private Program program(List<Op> ops, Set<String> kept) {
    Set<String> used = new HashSet<>(Sets.union(alwaysDeclared, kept));
    for (Op op : ops) {
      used.addAll(op.inputNames());
      used.addAll(op.outputNames());
    }
    List<Var> vars = lowering.vars().stream().filter(var -> used.contains(var.name())).toList();
    return Program.of(List.of(Block.of(0, Block.NONE, vars, ops)));
  }

  private ImmutableList<Diagnostic> warnings() {
    ImmutableList.Builder<Diagnostic> warnings = ImmutableList.builder();
    if (graph.version() > NEWEST_VERSION) {
      warnings.add(NEWER.with(graph.source(), graph.version(), NEWEST_VERSION));
    }
    if (!graph.marksGradients()) {
      warnings.add(UNMARKED.with(graph.source()));
    }
    training.ifPresent(step -> warnings.addAll(step.warnings()));
    return warnings.build();
  }
}
