package scull.passes.speed;

import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;
import scull.ir.shape.Broadcast;
import scull.ir.shape.KnownShapes;
import scull.ir.shape.MatrixProduct;
import scull.ir.shape.Shape;

/** The float32 tensors of a trainer whose shapes are certain. */
final class Tensors {
  private static final List<String> OF_CHANGES = List.of("assign", "elementwise_sub");

  private final Dataflow flow;
  private final KnownShapes model;

  /** Of Scull's own variables, only the buffers of weights and what is copied from them. */
  private final Map<String, Shape> own = new HashMap<>();

  /** A long sum is asked about by each of its addends. */
  private final IdentityHashMap<Op, Optional<Shape>> alike = new IdentityHashMap<>();

  Tensors(Scope scope, Dataflow flow) {
    this.flow = flow;
    this.model = KnownShapes.of(scope.model());
    for (String buffer : scope.buffers()) {
      flow.tensor(buffer).ifPresent(type -> own.put(buffer, new Shape(type.shape())));
    }
    for (int index = 0; index < flow.size() && !own.isEmpty(); index++) {
      Op op = flow.op(index);
      if (OF_CHANGES.contains(op.type())) {
        Optional<String> result = op.firstOutput(Slots.OUT).filter(scope::isOwn);
        Shape source = own.get(op.inputNames().get(op.inputNames().size() - 1));
        if (source != null && result.isPresent() && flow.writers(result.get()).size() == 1) {
          own.put(result.get(), source);
        }
      }
    }
  }

  Optional<Shape> of(String name) {
    return model
        .of(name)
        .or(() -> Optional.ofNullable(own.get(name)))
        .filter(
            shape ->
                shape.rank() > 0
                    && flow.tensor(name)
                        .filter(type -> type.dataType() == DataType.FLOAT32)
                        .isPresent());
  }

  Optional<Shape> input(Op op, String slot) {
    return op.input(slot).size() == 1 ? of(op.input(slot).get(0)) : Optional.empty();
  }

  /** The one shape of all that an op reads and writes. */
  Optional<Shape> allAlike(Op op) {
    return alike.computeIfAbsent(
        op,
        unused -> {
          Optional<Shape> first = op.distinctOutputs().stream().findFirst().flatMap(this::of);
          return first.filter(
              shape ->
                  op.distinctOutputs().size() == 1
                      && op.inputNames().size() == Scope.arguments(op.inputs())
                      && op.distinctInputs().stream().allMatch(name -> of(name).equals(first)));
        });
  }

  /** For an element-wise op of two tensors, or its gradient op. */
  Optional<Broadcast> broadcast(Op op) {
    return Broadcast.covers(op)
        ? input(op, Slots.X)
            .flatMap(x -> input(op, Slots.Y).flatMap(y -> Broadcast.of(op, x, y)))
            .filter(both -> gives(op, both.result()))
        : Optional.empty();
  }

  /** For a matrix product, or its gradient op. */
  Optional<MatrixProduct> product(Op op) {
    return input(op, Slots.X)
        .flatMap(x -> input(op, Slots.Y).flatMap(y -> MatrixProduct.of(op, x, y)))
        .filter(product -> gives(op, product.result()));
  }

  private boolean gives(Op op, Shape result) {
    return Optional.of(result)
        .equals(
            OpTraits.forwardType(op).isPresent()
                ? input(op, Slots.gradientOf(Slots.OUT))
                : output(op, Slots.OUT));
  }

  Optional<Shape> output(Op op, String slot) {
    return op.output(slot).size() == 1 ? of(op.output(slot).get(0)) : Optional.empty();
  }
}
