package scull.pir.lower;

import com.google.common.base.CharMatcher;
import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableMap;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import scull.pir.graph.Node;

/**
 * How each PIR op is written with the ops of Paddle 2.6. A test holds every rule against the newest
 * Paddle's values and gradients, and fails for a type that has no case: see launcher/tests/pir.
 */
public final class Rules {
  private static final ImmutableMap<String, Consumer<Site>> BY_TYPE = new Rules().all();

  private final ImmutableMap.Builder<String, Consumer<Site>> rules = ImmutableMap.builder();

  private Rules() {}

  /** An op that works in place has the rule of the one that does not. */
  static Optional<Consumer<Site>> of(Node node) {
    return Optional.ofNullable(BY_TYPE.get(node.plainType()));
  }

  public static Set<String> types() {
    return BY_TYPE.keySet();
  }

  void add(String type, Consumer<Site> rule) {
    rules.put(type, rule);
  }

  /**
   * One rule for several ops, which is told the old type.
   *
   * @param types words such as {@code relu}, or {@code add>elementwise_add} where the names differ
   */
  void addEach(String types, BiConsumer<Site, String> rule) {
    for (String word : Splitter.on(CharMatcher.whitespace()).omitEmptyStrings().split(types)) {
      int sign = word.indexOf('>');
      String old = word.substring(sign + 1);
      add(sign < 0 ? word : word.substring(0, sign), site -> rule.accept(site, old));
    }
  }

  private ImmutableMap<String, Consumer<Site>> all() {
    ElementRules.addTo(this);
    ArithmeticRules.addTo(this);
    CreationRules.addTo(this);
    ShapeRules.addTo(this);
    IndexRules.addTo(this);
    AxisRules.addTo(this);
    LayerRules.addTo(this);
    OptimizerRules.addTo(this);
    return rules.buildOrThrow();
  }
}
