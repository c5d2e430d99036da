package scull.plan.spec;

import java.util.Locale;

/** The settings of Paddle's communicator. */
public enum CommunicatorFlag {
  MAX_MERGE_VAR_NUM,
  SEND_QUEUE_SIZE,
  INDEPENDENT_RECV_THREAD,
  MIN_SEND_GRAD_NUM_BEFORE_RECV,
  THREAD_POOL_SIZE,
  SEND_WAIT_TIMES,
  IS_SGD_OPTIMIZER;

  /** Such as {@code send_queue_size}. */
  public String shortKey() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** Such as {@code communicator_send_queue_size}. */
  public String key() {
    return "communicator_" + shortKey();
  }

  /** The environment variable that overrides this flag. */
  public String variable() {
    return "FLAGS_" + key();
  }

  /** Whether the only values are 0 and 1. */
  public boolean isSwitch() {
    return this == INDEPENDENT_RECV_THREAD || this == IS_SGD_OPTIMIZER;
  }

  public int least() {
    return this == MAX_MERGE_VAR_NUM || this == SEND_QUEUE_SIZE || this == THREAD_POOL_SIZE ? 1 : 0;
  }

  public int most() {
    if (this == THREAD_POOL_SIZE) {
      return Count.THREADS.limit();
    }
    return isSwitch() ? 1 : Count.K_STEPS.limit();
  }

  /** Whether Paddle hands this flag to the communicator of a mode. */
  boolean belongsTo(Mode mode) {
    return mode == Mode.ASYNC || !(isSwitch() || this == MIN_SEND_GRAD_NUM_BEFORE_RECV);
  }
}
