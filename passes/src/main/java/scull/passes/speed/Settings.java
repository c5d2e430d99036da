package scull.passes.speed;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.Map;
import scull.ir.Attribute;
import scull.ir.Op;
import scull.ir.Value;

/**
 * An op's type, and the attributes that say what it computes and in which part of the step.
 *
 * @param attributes a number for them, which holds within one {@link Cache}
 */
record Settings(String type, int attributes) {
  private static final ImmutableSet<String> REMARKS =
      ImmutableSet.of(Op.CALL_STACK, Op.ROLE_VARS, "op_namescope");

  /** Many ops share one list of attributes, which is then read once. */
  static final class Cache {
    private final IdentityHashMap<ImmutableList<Attribute>, Integer> ofLists =
        new IdentityHashMap<>();
    private final Map<Map<String, Value>, Integer> numbers = new HashMap<>();

    Settings of(Op op) {
      Integer number = ofLists.get(op.attributes());
      if (number == null) {
        Map<String, Value> values = new HashMap<>();
        for (Attribute attribute : op.attributes()) {
          if (!REMARKS.contains(attribute.name())) {
            values.put(attribute.name(), attribute.value());
          }
        }
        // Two values that Scull cannot read may differ.
        if (values.containsValue(new Value.Unrecognized())) {
          values.put("", Value.of(ofLists.size()));
        }
        numbers.putIfAbsent(values, numbers.size());
        number = numbers.getOrDefault(values, 0);
        ofLists.put(op.attributes(), number);
      }
      return new Settings(op.type(), number);
    }
  }
}
