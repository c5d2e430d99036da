package scull.ir.batch;

import com.google.common.base.CharMatcher;
import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableMap;
import java.util.List;
import java.util.Set;
import scull.ir.Op;
import scull.ir.op.OpTraits;

/**
 * The rule of each op type that Scull can follow the batch through. A test holds each against
 * Paddle's gradients, and fails for a type that has no case: see launcher/tests/batch.
 */
final class Rules {
  private static final ImmutableMap<String, Rule> BY_TYPE = new Rules().all();

  private final ImmutableMap.Builder<String, Rule> rules = ImmutableMap.builder();

  private Rules() {}

  static Rule of(Op op) {
    Rule rule = BY_TYPE.get(op.type());
    if (rule != null) {
      return rule;
    }
    if (OpTraits.forwardType(op).filter(BY_TYPE::containsKey).isPresent()) {
      return GradientRule::apply;
    }
    return site -> {
      throw new Tie(OpTraits.has(op, OpTraits.Trait.MIXES_BATCH) ? Tie.STATISTICS : Tie.UNKNOWN);
    };
  }

  static Set<String> types() {
    return BY_TYPE.keySet();
  }

  static List<String> words(String text) {
    return Splitter.on(CharMatcher.whitespace()).omitEmptyStrings().splitToList(text);
  }

  void add(String types, Rule rule) {
    words(types).forEach(type -> rules.put(type, rule));
  }

  private ImmutableMap<String, Rule> all() {
    ElementRules.addTo(this);
    ArithmeticRules.addTo(this);
    CreationRules.addTo(this);
    AxisRules.addTo(this);
    ReductionRules.addTo(this);
    ReshapeRules.addTo(this);
    JoinRules.addTo(this);
    SliceRules.addTo(this);
    IndexRules.addTo(this);
    ProductRules.addTo(this);
    LayerRules.addTo(this);
    SequenceRules.addTo(this);
    ChoiceRules.addTo(this);
    return rules.buildOrThrow();
  }
}
