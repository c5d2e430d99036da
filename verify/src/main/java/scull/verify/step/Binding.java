package scull.verify.step;

/** What the launcher uses one of a role's variables for. */
public enum Binding {
  /** It counts this trainer's steps. */
  STEPS,
  /** It adds up this trainer's losses. */
  LOSS_TOTAL,
  /** The launcher sets it to the steps of the other trainers. */
  OTHER_STEPS,
  /** The launcher sets it to this trainer's share of the combined batch. */
  BATCH_SHARE,
  /** The launcher sets it to 1 over the number of trainers that have a batch. */
  EVEN_SHARE,
  /** The launcher sets it to the number of trainers that have a batch. */
  PUSHERS,
  /** The launcher sets it to this trainer's place among those. */
  PUSHER,
  /** A classic trainer sends it to mark a step. */
  TICK
}
