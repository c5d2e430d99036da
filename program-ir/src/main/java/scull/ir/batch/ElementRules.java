package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.List;
import scull.ir.Slot;
import scull.ir.batch.Content.Values;
import scull.ir.batch.Site.Algebra;

/** Ops whose every element follows from the same element of their inputs. */
final class ElementRules {
  private ElementRules() {}

  static void addTo(Rules rules) {
    rules.add(
        """
        abs acos acosh asin asinh atan atanh bernoulli bitwise_not brelu ceil celu clip cos cosh
        digamma elu erf erfinv exp expm1 floor gelu hard_shrink hard_sigmoid hard_swish
        isfinite_v2 isinf_v2 isnan_v2 leaky_relu lgamma log log10 log1p log2 logical_not logit
        logsigmoid mish pow reciprocal relu relu6 round rrelu rsqrt selu shard_index sigmoid
        sign silu sin sinh soft_relu softplus softshrink softsign sqrt square stanh swish tan tanh
        tanh_shrink thresholded_relu trunc""",
        site -> site.out(OUT, site.in(X).shape()));
    rules.add("i0 i0e i1 i1e polygamma", site -> site.out("out", site.in("x").shape()));
    rules.add("dropout", ElementRules::dropout);
    rules.add(
        """
        atan2 bce_loss bitwise_and bitwise_or bitwise_xor elementwise_fmax elementwise_fmin
        elementwise_heaviside elementwise_max elementwise_min elementwise_mod elementwise_pow equal
        greater_equal greater_than hinge_loss huber_loss isclose lerp less_equal less_than log_loss
        logical_and logical_or logical_xor margin_rank_loss modified_huber_loss not_equal rank_loss
        teacher_student_sigmoid_loss""",
        ElementRules::pairwise);
    rules.add(
        "sigmoid_cross_entropy_with_logits",
        site -> {
          Tie.unless(!site.op.flag("normalize"), Tie.STATISTICS);
          pairwise(site);
        });
    rules.add("where", ElementRules::where);
    rules.add(
        "sum",
        site -> {
          site.is(Algebra.SUM);
          site.out(OUT, broadcast(site.all(X)));
        });
    rules.add("broadcast_tensors", ElementRules::broadcastTensors);
    rules.add("searchsorted", site -> site.out(OUT, site.in("Values").shape()));
  }

  static List<Extent> broadcast(List<Fact> operands) {
    List<Extent> shape = List.of();
    for (Fact operand : operands) {
      shape = broadcast(shape, operand.shape(), -1);
    }
    return shape;
  }

  /**
   * @param axis where the shorter shape starts within the longer; -1 lines up their ends
   */
  static List<Extent> broadcast(List<Extent> left, List<Extent> right, long axis) {
    boolean leftIsLonger = left.size() >= right.size();
    List<Extent> shape = new ArrayList<>(leftIsLonger ? left : right);
    List<Extent> shorter = leftIsLonger ? right : left;
    long first = axis < 0 || left.size() == right.size() ? shape.size() - shorter.size() : axis;
    Tie.unless(first <= shape.size(), Tie.UNKNOWN);
    for (int index = 0; index < shorter.size(); index++) {
      int at = (int) first + index;
      if (at < shape.size()) {
        shape.set(at, shape.get(at).meet(shorter.get(index)));
      } else {
        Tie.unless(shorter.get(index).is(1), Tie.UNKNOWN);
      }
    }
    return shape;
  }

  private static void pairwise(Site site) {
    List<Extent> shape = List.of();
    for (Slot slot : site.op.inputs()) {
      if (site.has(slot.name())) {
        shape = broadcast(shape, site.in(slot.name()).shape(), site.op.integer("axis", -1));
      }
    }
    for (Slot slot : site.op.outputs()) {
      site.out(slot.name(), shape);
    }
  }

  private static void dropout(Site site) {
    Fact x = site.in(X);
    site.out(
        OUT,
        Lists.transform(x.shape(), Extent::plain),
        x.content().isZeroPadded() ? Values.ZERO_PADDED : Values.ANY);
  }

  private static void where(Site site) {
    site.is(Algebra.SUM);
    Fact x = site.in(X);
    Fact y = site.in(Y);
    Fact condition = Site.ordinary(site.index("Condition"));
    boolean masks = condition.content().isZeroPadded() && y.content().isZeroPadded();
    site.out(OUT, broadcast(List.of(condition, x, y)), masks ? Values.ZERO_PADDED : Values.ANY);
  }

  private static void broadcastTensors(Site site) {
    List<Fact> all = site.anyOf(X);
    List<Extent> shape = broadcast(all);
    for (int index = 0; index < all.size(); index++) {
      site.out(OUT, index, shape, all.get(index).content().moved());
    }
  }
}
