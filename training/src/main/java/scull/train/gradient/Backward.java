package scull.train.gradient;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Lists;
import com.google.common.collect.MultimapBuilder;
import com.google.common.collect.Sets;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Admission;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.Wording;

/**
 * A forward program with the ops that work out its gradients, by reverse-mode differentiation.
 *
 * <pre>
 * y = mul(X: x, Y: w)          loss@GRAD = fill_constant() {value: 1.0}
 * loss = mean(X: y)      +     X@GRAD: y@GRAD = mean_grad(X: y, Out@GRAD: loss@GRAD)
 *                              Y@GRAD: w@GRAD = mul_grad(X: x, Y: w, Out@GRAD: y@GRAD)
 * </pre>
 *
 * @param gradients by parameter, for those that the loss depends on
 */
public record Backward(Program program, ImmutableMap<String, String> gradients) {
  static final String SCOPE = "op_namescope";
  static final String LAYER = "struct_name";

  static final DiagnosticType NO_RULE =
      DiagnosticType.error(
          "no-gradient",
          "Scull cannot derive the gradient of %s%s",
          "write that part with other ops; or, if nothing before it should learn, detach its input");
  static final DiagnosticType BAD_LOSS =
      DiagnosticType.error("bad-loss", "the loss \"%s\" %s", "%3$s");

  /**
   * @throws ScullException if the loss is unfit, or with every op type in its way that has no rule
   */
  public static Backward of(Program forward, String loss, Collection<String> parameters) {
    return of(forward, loss, parameters, ImmutableSet.of());
  }

  /**
   * @param dense parameters that get a whole gradient, even from a sparse lookup
   */
  public static Backward of(
      Program forward, String loss, Collection<String> parameters, Set<String> dense) {
    Diagnostics faults = new Diagnostics();
    Admission.check(forward).forEach(faults::report);
    faults.throwIfErrors();
    Dataflow flow = Dataflow.of(forward);
    requireNumber(flow, loss);
    Set<String> distinct = ImmutableSet.copyOf(parameters);
    Paths paths = new Paths(flow, loss, distinct);
    if (paths.ops().isEmpty()) {
      throw new ScullException(
          BAD_LOSS.with(
              loss,
              "depends on no parameter that is trained",
              "check that the weights are not all frozen, and that nothing detaches the loss from them"));
    }
    requireRules(flow, paths);
    return new Sweep(flow, paths, Sets.difference(distinct, dense)).run(loss, distinct);
  }

  /** The weights that are not frozen, in the order of their declarations. */
  public static List<String> trainable(Program program) {
    return program.root().vars().stream()
        .filter(var -> var.is(Var.Flag.PARAMETER) && !var.is(Var.Flag.STOP_GRADIENT))
        .filter(Paths::isReal)
        .map(Var::name)
        .toList();
  }

  /** Such as {@code Net/Linear}; empty if the op does not tell. */
  public static Optional<String> layerOf(Op op) {
    return Stream.of(LAYER, SCOPE)
        .map(name -> op.text(name).replaceAll("^/|/$", ""))
        .filter(path -> !path.isEmpty())
        .findFirst();
  }

  private static void requireNumber(Dataflow flow, String loss) {
    Optional<Var> var = flow.var(loss);
    if (var.isEmpty()) {
      List<String> names = Lists.transform(flow.program().root().vars(), Var::name);
      throw new ScullException(
          BAD_LOSS.with(loss, "is no variable of the program", Wording.suggestion(loss, names)));
    }
    if (!Paths.isReal(var.get())) {
      throw new ScullException(
          BAD_LOSS.with(loss, "holds no real number", "name the value that training should lower"));
    }
    TensorType type = var.get().tensor().orElseThrow();
    if (type.elements().orElse(0) != 1) {
      throw new ScullException(
          BAD_LOSS.with(
              loss,
              "has the shape " + type.shape() + ", and must be one number",
              "let the model work out its loss from the labels, and take the mean over the batch"));
    }
  }

  private static void requireRules(Dataflow flow, Paths paths) {
    ListMultimap<String, Integer> unknown =
        MultimapBuilder.linkedHashKeys().arrayListValues().build();
    paths.ops().stream()
        .filter(index -> Rules.of(flow.op(index)).isEmpty())
        .forEach(index -> unknown.put(flow.op(index).type(), index));
    Diagnostics faults = new Diagnostics();
    for (String type : unknown.keySet()) {
      List<Integer> places = unknown.get(type);
      List<String> layers =
          places.stream().flatMap(index -> layerOf(flow.op(index)).stream()).distinct().toList();
      faults.report(
          NO_RULE
              .with(type, layers.isEmpty() ? "" : ", in " + Wording.list(layers))
              .at(places.get(0), flow.op(places.get(0))));
    }
    faults.throwIfErrors();
  }
}
