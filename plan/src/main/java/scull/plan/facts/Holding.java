package scull.plan.facts;

/** How servers and trainers share the work on an embedding table that the servers hold. */
public enum Holding {
  /** Trainers pull a batch's rows and push their gradients, to which the servers apply a rule. */
  SERVER_RULE,
  /**
   * Trainers pull a batch's rows with their optimizer's state, run that optimizer on them, and push
   * the change, which the servers add.
   */
  ROW_STATE,
  /** Each trainer trains a whole copy, and the servers add up the changes. This is geo mode. */
  TRAINER_COPY;

  /** Whether trainers pull the rows of each batch, and never hold the table. */
  public boolean trainersPullRows() {
    return switch (this) {
      case SERVER_RULE, ROW_STATE -> true;
      case TRAINER_COPY -> false;
    };
  }

  /** Whether the servers turn gradients into changes, in place of the program's optimizer. */
  public boolean serversApplyOptimizer() {
    return switch (this) {
      case SERVER_RULE -> true;
      case ROW_STATE, TRAINER_COPY -> false;
    };
  }
}
