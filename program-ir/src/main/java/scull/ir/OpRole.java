package scull.ir;

import com.google.common.collect.ImmutableList;

/** The part of a training step that an op belongs to, as its {@code op_role} attribute says. */
public enum OpRole {
  FORWARD(0),
  BACKWARD(1),
  OPTIMIZE(2),
  RPC(4),
  DISTRIBUTED(8),
  LEARNING_RATE(16),
  LOSS(256),
  LOSS_GRADIENT(257),
  UNSPECIFIED(4096);

  public static final String ATTRIBUTE = "op_role";

  private static final ImmutableList<OpRole> FLAGS_BY_PRECEDENCE =
      ImmutableList.of(
          LOSS_GRADIENT, LOSS, LEARNING_RATE, OPTIMIZE, BACKWARD, RPC, DISTRIBUTED, UNSPECIFIED);

  private final int code;

  OpRole(int code) {
    this.code = code;
  }

  public int code() {
    return code;
  }

  /** Paddle combines roles as bits; the most telling one wins. */
  public static OpRole ofCode(long bits) {
    for (OpRole role : FLAGS_BY_PRECEDENCE) {
      if ((bits & role.code) == role.code) {
        return role;
      }
    }
    return FORWARD;
  }

  public boolean isBackward() {
    return this == BACKWARD || this == LOSS_GRADIENT;
  }

  /** Whether the op turns gradients into new weights, or computes a rate for that. */
  public boolean isUpdate() {
    return this == OPTIMIZE || this == LEARNING_RATE;
  }
}
