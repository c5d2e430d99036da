package scull.passes.speed;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Wording;
import scull.ir.edit.Edit;
import scull.ir.op.BasicOps;
import scull.ir.op.Batched;
import scull.ir.op.Slots;
import scull.ir.shape.MatrixProduct;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.plan.spec.Speedup;

/**
 * Makes one op of a layer's product, bias and relu. The gradient of a bias becomes a product with
 * ones, which Paddle computes far quicker than the sum over a broadcast.
 *
 * <pre>
 * a = matmul_v2(X: x, Y: w)
 * b = elementwise_add(X: a, Y: bias)   =&gt;   c = fc(Input: x, W: w, Bias: bias) {activation_type: "relu"}
 * c = relu(X: b)
 * </pre>
 */
public record FuseFc(Scope scope) implements SpeedPass {
  private static final String FC = "fc";
  private static final String ADD = "elementwise_add";

  @Override
  public Speedup speedup() {
    return Speedup.FUSE_FC;
  }

  @Override
  public Role apply(Role role) {
    Tensors tensors = new Tensors(scope, Dataflow.of(role.main()));
    Program main = withLayers(withBiasGradients(role.main(), tensors), tensors);
    return main.root().ops().stream().filter(Batched::is).count()
            > role.main().root().ops().stream().filter(Batched::is).count()
        ? scope.with(role, main)
        : role;
  }

  @Override
  public String saving(Role before, Role after) {
    long layers = Scope.count(after, FC) - Scope.count(before, FC);
    long biases = Scope.count(before, ADD + "_grad") - Scope.count(after, ADD + "_grad");
    return "the broadcast of the bias in " + Wording.count(Math.max(layers, biases), "layer");
  }

  /** Such a gradient op is all that reads the product after its bias has been added. */
  private Program withBiasGradients(Program program, Tensors tensors) {
    Dataflow flow = Dataflow.of(program);
    Edit edit = new Edit(program, scope.prefix());
    Map<String, String> originals = new HashMap<>();
    List<Op> ops = new ArrayList<>();
    for (int index = 0; index < flow.size(); index++) {
      Op op = Scope.reading(flow.op(index), originals);
      if (!op.type().equals(ADD + "_grad")
          || !addsBias(op, tensors)
          || !tensors.input(op, X).equals(tensors.input(op, Work.OUT_GRADIENT))) {
        ops.add(op);
        continue;
      }
      String gradient = op.input(Work.OUT_GRADIENT).get(0);
      Optional<String> ofBias = op.firstOutput(Slots.gradientOf(Y));
      if (ofBias.isPresent()) {
        // Each layer has its own ones, since towers may be fed different numbers of rows.
        String ones = ones(op, gradient, edit, ops);
        Op product = Op.of(MatrixProduct.TYPE).withInput(X, ones).withInput(Y, gradient);
        ops.add(Scope.inPlaceOf(op, Batched.mark(product.withOutput(OUT, ofBias.get()))));
      }
      Optional<String> ofProduct = op.firstOutput(Slots.gradientOf(X));
      if (ofProduct.isPresent()) {
        if (scope.isTemporary(flow, ofProduct.get()) && Scope.staysAfter(flow, gradient, index)) {
          originals.put(ofProduct.get(), gradient);
        } else {
          ops.add(Scope.inPlaceOf(op, BasicOps.copy(gradient, ofProduct.get())));
        }
      }
    }
    return edit.apply().withRootOps(ops);
  }

  private static String ones(Op place, String like, Edit edit, List<Op> ops) {
    String ones = edit.temporary("ones", TensorType.of(DataType.FLOAT32, TensorType.UNKNOWN));
    Op fill =
        Op.of("fill_constant_batch_size_like")
            .withInput("Input", like)
            .withOutput(OUT, ones)
            .with("shape", Value.ints(List.of(-1)))
            .with("dtype", Value.of(DataType.FLOAT32.code()))
            .with("value", Value.of(1f));
    ops.add(Scope.inPlaceOf(place, Batched.mark(fill)));
    return ones;
  }

  private Program withLayers(Program program, Tensors tensors) {
    Dataflow flow = Dataflow.of(program);
    Edit edit = new Edit(program, scope.prefix());
    for (int index = 0; index < flow.size(); index++) {
      Op product = flow.op(index);
      Optional<Integer> add =
          MatrixProduct.covers(product)
                  && Scope.isMovable(product)
                  && tensors.product(product).filter(p -> !p.turnsX() && !p.turnsY()).isPresent()
              ? onlyReader(flow, product, ADD)
              : Optional.empty();
      if (add.isEmpty()
          || !addsBias(flow.op(add.get()), tensors)
          || !isSame(flow, product.input(X).get(0), index, add.get())
          || !isSame(flow, product.input(Y).get(0), index, add.get())) {
        continue;
      }
      Optional<Integer> relu =
          onlyReader(flow, flow.op(add.get()), "relu")
              .filter(
                  op -> flow.op(op).firstOutput(OUT).filter(name -> isNew(flow, name)).isPresent());
      Op last = flow.op(relu.orElse(add.get()));
      Op layer =
          Op.of(FC)
              .withInput("Input", product.input(X))
              .withInput("W", product.input(Y))
              .withInput("Bias", flow.op(add.get()).input(Y))
              .withOutput(OUT, last.output(OUT))
              .with("in_num_col_dims", Value.of(1))
              .with("activation_type", Value.of(relu.isPresent() ? "relu" : ""));
      if (last.output(OUT).stream().noneMatch(layer.distinctInputs()::contains)) {
        edit.remove(index);
        edit.replace(add.get(), List.of(Scope.inPlaceOf(product, Batched.mark(layer))));
        relu.ifPresent(edit::remove);
      }
    }
    return edit.apply();
  }

  private Optional<Integer> onlyReader(Dataflow flow, Op op, String type) {
    return op.firstOutput(OUT)
        .filter(name -> flow.readers(name).size() == 1 && scope.isTemporary(flow, name))
        .flatMap(
            name ->
                Optional.of(flow.readers(name).get(0))
                    .filter(
                        reader ->
                            flow.op(reader).type().equals(type)
                                && flow.op(reader).input(X).equals(List.of(name))));
  }

  private static boolean isNew(Dataflow flow, String name) {
    return flow.writers(name).size() == 1 && flow.entryReaders(name).isEmpty();
  }

  private static boolean isSame(Dataflow flow, String name, int early, int late) {
    return flow.before(early, name).equals(flow.before(late, name));
  }

  private static boolean addsBias(Op op, Tensors tensors) {
    return Scope.isMovable(op)
        && tensors.input(op, Y).filter(bias -> bias.rank() == 1).isPresent()
        && tensors
            .broadcast(op)
            .filter(both -> both.repeats(both.y()) && both.x().equals(both.result()))
            .filter(both -> both.result().hasSamples())
            .isPresent();
  }
}
