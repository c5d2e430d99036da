package scull.pir.lower;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import scull.ir.Attribute;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Residue;
import scull.ir.Slot;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.limit.Limit;
import scull.ir.op.Slots;
import scull.pir.graph.Constants;
import scull.pir.graph.Graph;
import scull.pir.graph.Node;
import scull.pir.graph.Tensor;

/**
 * Writes PIR nodes as ops of the old kind, one after the other. A node that cannot be written
 * leaves a stand-in, so that only those which turn out to be needed are reported, and all together.
 */
public final class Lowering {
  /** Why a node cannot be imported, as in {@code with a computed axis}. It may be empty. */
  public record Refused(Node node, String condition) {
    /** An op that is not understood may write any weight from within its blocks, or in place. */
    public boolean mayHaveEffect() {
      return !condition.equals(HIDDEN_RESULT)
          && (node.hasBlocks()
              || node.results().isEmpty()
              || (node.worksInPlace()
                  && Iterables.any(node.inputs(), input -> input.storedAs().isPresent())));
    }
  }

  private static final String HIDDEN_RESULT =
      "when another op reads what it keeps for its gradient";

  final Variables variables;
  private final Map<Tensor, String> wanted;
  private final Predicate<Tensor> hasSparseGradient;
  private final Map<Tensor, String> names = new HashMap<>();
  private final List<Op> ops = new ArrayList<>();
  private final IdentityHashMap<Op, Refused> standIns = new IdentityHashMap<>();
  final Graph graph;
  private long entries;
  private OpRole role = OpRole.FORWARD;

  /**
   * @param reserved every name that the file gives
   * @param wanted what to call the values that have such a name
   * @param hasSparseGradient whether a table's gradient lists only the rows of the batch
   */
  public Lowering(
      Graph graph,
      Set<String> reserved,
      Map<Tensor, String> wanted,
      Predicate<Tensor> hasSparseGradient) {
    this.variables = new Variables(reserved);
    this.graph = graph;
    this.wanted = wanted;
    this.hasSparseGradient = hasSparseGradient;
  }

  public List<Op> ops() {
    return ops;
  }

  public Collection<Var> vars() {
    return variables.all();
  }

  public Optional<Var> var(String name) {
    return variables.find(name);
  }

  public Optional<Refused> refusalOf(Op op) {
    return Optional.ofNullable(standIns.get(op));
  }

  /** The role of the ops that follow. */
  public void setRole(OpRole newRole) {
    role = newRole;
  }

  public void declare(Var var) {
    variables.declare(var);
  }

  /** From now on, a tensor is this variable. */
  public void bind(Tensor tensor, Var var) {
    names.put(tensor, variables.declare(var));
  }

  /** A constant is written only when something reads it as a tensor. */
  public void add(Node node) {
    if (!Constants.isLiteral(node) || node.overwritten().flatMap(Tensor::storedAs).isPresent()) {
      lower(node);
    }
  }

  /** The variable that holds a tensor. */
  public String nameOf(Tensor tensor) {
    if (!names.containsKey(tensor) && tensor.storedAs().isPresent()) {
      return tensor.storedAs().get();
    }
    if (!names.containsKey(tensor) && Constants.isLiteral(tensor.producer())) {
      lower(tensor.producer());
    }
    if (!names.containsKey(tensor)) {
      standIn(tensor.producer(), HIDDEN_RESULT, List.of(tensor));
    }
    return requireNonNull(names.get(tensor));
  }

  /** Copies a tensor to a variable, unless that is where it is. */
  public void copy(Node at, Tensor tensor, String target) {
    String name = nameOf(tensor);
    if (!name.equals(target)) {
      if (variables.find(target).isEmpty()) {
        variables.declare(declaration(target, tensor));
      }
      emit(
          at,
          "assign",
          List.of(Slot.of(Slots.X, List.of(name))),
          List.of(Slot.of(Slots.OUT, List.of(target))),
          List.of());
    }
  }

  public void makeSparse(String name) {
    Var var = variables.find(name).orElseThrow();
    var.tensor()
        .ifPresent(
            type -> variables.declare(var.withType(VarType.of(VarType.Kind.SELECTED_ROWS, type))));
  }

  private void lower(Node node) {
    Site site = new Site(node, this);
    try {
      Refusal.unless(!node.hasBlocks(), "");
      Rules.of(node).orElseThrow(() -> new Refusal("")).accept(site);
      site.requireAllRead();
    } catch (Refusal refusal) {
      standIn(node, String.valueOf(refusal.getMessage()), node.outputs());
    }
  }

  private void standIn(Node node, String condition, Iterable<Tensor> results) {
    List<String> inputs = new ArrayList<>();
    for (Tensor input : node.inputs()) {
      Optional.ofNullable(names.get(input)).or(input::storedAs).ifPresent(inputs::add);
    }
    List<String> outputs = ImmutableList.copyOf(Iterables.transform(results, this::define));
    Op op =
        described(
            node,
            node.type(),
            List.of(Slot.of(Slots.X, inputs)),
            List.of(Slot.of(Slots.OUT, outputs)),
            List.of());
    standIns.put(op, new Refused(node, condition));
    ops.add(op);
  }

  /** Declares the variables of a result. */
  List<String> define(Node node, int position) {
    List<Tensor> result = node.result(position);
    Refusal.unless(!result.isEmpty(), "without one of its results");
    result.forEach(Site::typeOf);
    return result.stream().map(this::define).toList();
  }

  private String define(Tensor tensor) {
    String name = names.get(tensor);
    if (name == null) {
      name =
          tensor
              .storedAs()
              .or(() -> Optional.ofNullable(wanted.get(tensor)))
              .orElseGet(() -> variables.fresh(tensor.producer().plainType()));
      if (variables.find(name).isEmpty()) {
        variables.declare(declaration(name, tensor));
      }
      names.put(tensor, name);
    }
    return name;
  }

  public static Var declaration(String name, Tensor tensor) {
    Var var = Var.of(name, tensor.type().map(VarType::dense).orElse(VarType.of(VarType.Kind.RAW)));
    boolean stops = tensor.stopsGradient() || tensor.producer().plainType().equals("share_data");
    return stops ? var.with(Var.Flag.STOP_GRADIENT, true) : var;
  }

  String temporary(String hint, TensorType type) {
    return variables.declare(Var.of(variables.fresh(hint), type));
  }

  String scratch(String hint, TensorType type) {
    return variables.declare(
        Var.of(variables.fresh(hint + "_kept"), type).with(Var.Flag.STOP_GRADIENT, true));
  }

  /** Many ops may share one long list of numbers, and each gets a copy. */
  void countEntries(int count) {
    entries += count;
    Limit.OPERANDS.require(entries, graph.source());
  }

  boolean isSparse(String name) {
    return variables.find(name).filter(Var::isSparse).isPresent();
  }

  boolean hasSparseGradient(Tensor table) {
    return hasSparseGradient.test(table);
  }

  void emit(
      Node node, String type, List<Slot> inputs, List<Slot> outputs, List<Attribute> attributes) {
    ops.add(described(node, type, inputs, outputs, attributes));
  }

  private Op described(
      Node node, String type, List<Slot> inputs, List<Slot> outputs, List<Attribute> attributes) {
    ImmutableList.Builder<Attribute> all = ImmutableList.<Attribute>builder().addAll(attributes);
    all.add(Attribute.of(OpRole.ATTRIBUTE, Value.of(role.code())));
    if (!node.text(Node.LAYER).isEmpty()) {
      all.add(Attribute.of("op_namescope", Value.of(node.text(Node.LAYER))));
    }
    if (!node.callStack().isEmpty()) {
      all.add(Attribute.of(Op.CALL_STACK, Value.texts(node.callStack())));
    }
    return new Op(
        type,
        ImmutableList.copyOf(inputs),
        ImmutableList.copyOf(outputs),
        all.build(),
        Optional.empty(),
        Residue.NONE);
  }
}
