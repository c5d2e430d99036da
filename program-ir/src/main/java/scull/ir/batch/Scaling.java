package scull.ir.batch;

import com.google.common.primitives.Ints;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * How the totals over a batch enter a value.
 *
 * <p>Without a cause, the value is the batch's size to some power, times a linear function of the
 * sample's own values and of means over the batch. A loss with power 0 is a mean, so trainers need
 * only weigh it by their share of the batch. One with power 1 is a sum.
 *
 * @param averaged whether any such mean enters
 * @param offset whether a constant was added that lacks the power; it has no gradient of its own
 * @param learned whether it depends on stored values
 * @param uneven why that form is lost, though the value is right once trainers combine their totals
 * @param tie why even that does not help; all else that is known of the value is then a guess
 */
record Scaling(
    int power,
    boolean averaged,
    boolean offset,
    boolean learned,
    @Nullable Cause uneven,
    @Nullable Cause tie) {
  static final Scaling CONSTANT = new Scaling(0, false, false, false, null, null);
  static final Scaling STORED = new Scaling(0, false, false, true, null, null);

  private static final String NOT_LINEAR = "works on a mean or sum of each trainer's own batch";
  private static final String MIXED = "adds a mean and a sum over each trainer's own batch";
  private static final String PENALTY =
      "adds a penalty to a summed loss, so each trainer counts it";
  private static final String RATIO = "divides by a total of each trainer's own batch";
  private static final String RAGGED =
      "averages over a number of values that differs between trainers";

  /** Whether no total enters at all. */
  boolean isPlain() {
    return power == 0 && !averaged && !offset && uneven == null;
  }

  /** The result of any function. */
  static Scaling function(List<Fact> operands, Function<String, Cause> blame) {
    Scaling result = CONSTANT;
    for (Fact operand : operands) {
      Scaling next = operand.scaling();
      result = result.merged(next, Math.max(result.power, next.power));
      if (!next.isPlain()) {
        result = result.unevenBy(blame.apply(next.averaged ? NOT_LINEAR : Tie.SIZE));
      }
    }
    return result;
  }

  /** The result of adding the terms, or of laying them side by side. */
  static Scaling sum(List<Fact> terms, Function<String, Cause> blame) {
    Scaling result = null;
    boolean addsConstant = false;
    for (Fact term : terms) {
      Scaling next = term.scaling();
      if (isConstant(term) && next.tie == null) {
        addsConstant |= !term.content().isZero();
      } else if (result == null || result.power == next.power) {
        result = result == null ? next : result.merged(next, next.power);
      } else {
        Scaling lower = result.power < next.power ? result : next;
        boolean isPenalty = lower.isPlain() && terms.stream().noneMatch(Fact::hasBatch);
        String how = isPenalty ? PENALTY : result.averaged && next.averaged ? MIXED : NOT_LINEAR;
        int power = lower.averaged ? lower.power : Math.max(result.power, next.power);
        result = result.merged(next, power).unevenBy(blame.apply(how));
      }
    }
    return result == null ? CONSTANT : addsConstant ? result.plusConstant() : result;
  }

  static Scaling product(Fact left, Fact right, Function<String, Cause> blame) {
    Scaling result = left.scaling().merged(right.scaling(), power(left) + power(right));
    return scales(left, right) && scales(right, left)
        ? result
        : result.unevenBy(blame.apply(result.averaged ? NOT_LINEAR : Tie.SIZE));
  }

  static Scaling quotient(Fact dividend, Fact divisor, Function<String, Cause> blame) {
    Scaling below = divisor.scaling();
    Scaling result = dividend.scaling().merged(below, power(dividend) - power(divisor));
    if (below.averaged || below.offset) {
      return result.unevenBy(blame.apply(below.averaged ? RATIO : Tie.SIZE));
    }
    return scales(divisor, dividend) ? result : result.unevenBy(blame.apply(NOT_LINEAR));
  }

  Scaling withPower(int newPower) {
    return merged(this, newPower);
  }

  Scaling plusConstant() {
    return new Scaling(power, averaged, offset || power != 0, learned, uneven, tie);
  }

  /** After a sum or a mean along an axis that holds the batch. */
  Scaling reduced(Extent along, boolean sums, boolean even, Function<String, Cause> blame) {
    boolean onlyCounts = even && along.isRepeated();
    Scaling result =
        new Scaling(power + (sums ? 1 : 0), averaged || !onlyCounts, offset, learned, uneven, tie);
    return even || (sums && !averaged) ? result : result.unevenBy(blame.apply(RAGGED));
  }

  /** This, with the other's causes. */
  Scaling blaming(Scaling other) {
    return other.tie == null ? this : tiedBy(other.tie);
  }

  Scaling tiedBy(Cause cause) {
    return new Scaling(power, averaged, offset, learned, uneven, Cause.earlier(tie, cause));
  }

  Scaling unevenBy(Cause cause) {
    return new Scaling(power, true, offset, learned, Cause.earlier(uneven, cause), tie);
  }

  /** When the other decides which ops run, or is a setting of the op. */
  Scaling steeredBy(Scaling other, Function<String, Cause> blame) {
    Scaling result = merged(other, power);
    return other.isPlain() ? result : result.unevenBy(blame.apply(NOT_LINEAR));
  }

  private Scaling merged(Scaling other, int newPower) {
    return new Scaling(
        Ints.constrainToRange(newPower, -Short.MAX_VALUE, Short.MAX_VALUE),
        averaged || other.averaged,
        offset || other.offset,
        learned || other.learned,
        Cause.earlier(uneven, other.uneven),
        Cause.earlier(tie, other.tie));
  }

  /** Whether the value keeps its form when multiplied by the factor. */
  private static boolean scales(Fact factor, Fact value) {
    Scaling by = factor.scaling();
    boolean isUniform = isUniform(factor) && !by.averaged;
    return (!value.scaling().averaged || isUniform)
        && (!value.scaling().offset || (isUniform && !by.learned && !by.offset));
  }

  private static boolean isConstant(Fact fact) {
    return isUniform(fact) && fact.scaling().isPlain() && !fact.scaling().learned;
  }

  private static boolean isUniform(Fact fact) {
    int axis = Fact.batchAxis(fact.shape());
    return axis == Fact.NO_AXIS || fact.extent(axis).isRepeated();
  }

  private static int power(Fact fact) {
    return fact.scaling().power;
  }
}
