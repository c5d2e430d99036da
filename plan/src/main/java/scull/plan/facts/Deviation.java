package scull.plan.facts;

import com.google.common.collect.ImmutableList;
import java.util.OptionalDouble;
import scull.ir.Api;

/**
 * A way in which a job departs from its program, as a value. The checker allows a difference only
 * where the parameter's verdict holds its deviation.
 *
 * @param names and {@code number} are the values that the kind describes; most kinds have none
 */
@Api
public record Deviation(Kind kind, ImmutableList<String> names, OptionalDouble number) {
  /** What differs. */
  public enum Kind {
    /** The servers apply the rule of the first name, in place of the op type of the second. */
    OTHER_RULE,
    SERVERS_ADAM,
    SERVERS_ADAGRAD,
    /** The servers use the number in place of a beta or an epsilon that the program computes. */
    FIXED_CONSTANT,
    /** The servers use the number as the rate. */
    FIXED_RATE,
    /** Weight decay misses some rows, or all. */
    WEIGHT_DECAY,
    /** A key must earn its row, which then does not start from the initializer. */
    ADMISSION,
    /** Columns 0 and 1 count shows and clicks. */
    COUNT_COLUMNS,
    /** A show and click entry is not applied. */
    UNCOUNTED_SHOWS,
    /** Rows do not start from the initializer. */
    UNSEEDED,
    /** The statistics of data_norm are accumulated, not trained. */
    ACCUMULATED_STATISTICS,
    EVICTION,
    /** A hashed table takes only keys below its declared size. */
    FEWER_KEYS,
    /** The optimizer moves rows that are not in the batch, and the job does so late or never. */
    ABSENT_ROWS,
    /** Adam runs with a beta1 of 0. */
    NO_MOMENTUM,
    /** The rate does not follow its schedule over the steps of all trainers. */
    SCHEDULE,
    /** Each trainer's batch counts otherwise than it would as a part of the combined batch. */
    SPLIT_BATCH,
    /** The optimizer takes more or fewer steps than there are batches. */
    STEP_COUNT,
    /** The runtime's op computes another formula. */
    OLDER_KERNEL,
    /** Every row exists from the start, whatever its entry says. */
    ENTRY_IGNORED,
    /** The job cannot do what the program asks, and is refused. */
    REFUSED,
    /** A stored job describes it only in a sentence. It allows nothing. */
    UNNAMED
  }

  public static Deviation of(Kind kind) {
    return new Deviation(kind, ImmutableList.of(), OptionalDouble.empty());
  }

  public static Deviation of(Kind kind, double number) {
    return new Deviation(kind, ImmutableList.of(), OptionalDouble.of(number));
  }

  public static Deviation otherRule(String rule, String optimizer) {
    return new Deviation(
        Kind.OTHER_RULE, ImmutableList.of(rule, optimizer), OptionalDouble.empty());
  }
}
