package scull.train;

import java.util.List;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.op.Slots;

/** Writes the update of one parameter. Its state has the names that Paddle would give it. */
record Update(StepWriter out, String parameter, Optimizer optimizer) {
  void write(String clipped, String sharedRate) {
    String gradient = decayed(clipped);
    Op op =
        Op.of(optimizer.kind().label())
            .withInput("Param", parameter)
            .withInput("Grad", gradient)
            .withInput("LearningRate", out.cast(ownRate(sharedRate), type().dataType()))
            .withOutput("ParamOut", parameter)
            .with("multi_precision", Value.of(false))
            .with(Op.ROLE_VARS, Value.texts(List.of(parameter, gradient)));
    out.add(
        switch (optimizer.kind()) {
          case SGD -> op;
          case MOMENTUM -> momentum(op);
          case ADAGRAD -> adagrad(op);
          case RMSPROP -> rmsProp(op);
          case ADAM -> adam(op);
          case ADAMW -> adamW(op);
        });
  }

  private String ownRate(String shared) {
    double factor = optimizer.get(Hyper.RATE_FACTOR);
    int role = OpRole.OPTIMIZE.code() | OpRole.LEARNING_RATE.code();
    return factor == 1
        ? shared
        : out.apply(StepWriter.scale(factor).with(OpRole.ATTRIBUTE, Value.of(role)), shared);
  }

  private String decayed(String gradient) {
    Decay decay = optimizer.decay;
    if (decay.coefficient == 0 || decaysInOp()) {
      return gradient;
    }
    String base = decay.isL1 ? out.apply(Op.of("sign"), parameter) : parameter;
    String term = out.apply(StepWriter.scale(decay.coefficient), base);
    return out.result(
        Op.of("sum").withInput(Slots.X, gradient, term), gradient + "@decayed", type());
  }

  private boolean decaysInOp() {
    return optimizer.kind() == Optimizer.Kind.MOMENTUM
        && !optimizer.decay.isL1
        && optimizer.decay.coefficient != 0;
  }

  private Op momentum(Op op) {
    return state(op, "Velocity", "velocity", type(), 0)
        .with("mu", value(Hyper.MOMENTUM))
        .with("use_nesterov", value(Hyper.USE_NESTEROV))
        .with("rescale_grad", value(Hyper.RESCALE_GRAD))
        .with("regularization_method", Value.of(decaysInOp() ? "l2_decay" : ""))
        .with(
            "regularization_coeff",
            Value.of(decaysInOp() ? (float) optimizer.decay.coefficient : 0f));
  }

  private Op adagrad(Op op) {
    return state(op, "Moment", "moment", type(), optimizer.get(Hyper.INITIAL_ACCUMULATOR_VALUE))
        .with("epsilon", value(Hyper.EPSILON));
  }

  private Op rmsProp(Op plain) {
    Op op = state(plain, "Moment", "momentum", type(), 0);
    op = state(op, "MeanSquare", "mean_square", type(), 0);
    return state(op, "MeanGrad", "mean_grad", type(), 0)
        .with("decay", value(Hyper.RHO))
        .with("epsilon", value(Hyper.EPSILON))
        .with("momentum", value(Hyper.MOMENTUM))
        .with("centered", value(Hyper.CENTERED));
  }

  private Op adam(Op plain) {
    TensorType number = TensorType.of(type().dataType(), 1);
    Op op = state(plain, "Moment1", "moment1", type(), 0);
    op = state(op, "Moment2", "moment2", type(), 0);
    op = state(op, "Beta1Pow", "beta1_pow_acc", number, optimizer.get(Hyper.BETA1));
    return state(op, "Beta2Pow", "beta2_pow_acc", number, optimizer.get(Hyper.BETA2))
        .with("beta1", value(Hyper.BETA1))
        .with("beta2", value(Hyper.BETA2))
        .with("epsilon", value(Hyper.EPSILON))
        .with("lazy_mode", value(Hyper.LAZY_MODE))
        .with("min_row_size_to_use_multithread", Value.of(1000L))
        .with("use_global_beta_pow", Value.of(false));
  }

  private Op adamW(Op op) {
    return adam(op)
        .with("lazy_mode", Value.of(false))
        .with("coeff", value(Hyper.DECOUPLED_DECAY))
        .with("with_decay", Value.of(optimizer.get(Hyper.DECOUPLED_DECAY) != 0))
        .with("lr_ratio", Value.of(1f));
  }

  private Op state(Op op, String slot, String word, TensorType type, double first) {
    String name = out.state(parameter + "_" + word + "_0", type, first);
    return op.withInput(slot, name).withOutput(slot + "Out", name);
  }

  private Value value(Hyper setting) {
    double value = optimizer.get(setting);
    return setting.isSwitch() ? Value.of(value != 0) : Value.of((float) value);
  }

  private TensorType type() {
    return out.draft.type(parameter);
  }
}
