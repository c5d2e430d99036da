package scull.pir.lower;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.TensorType;
import scull.ir.Var;

/** The declarations of the program that is being made, and its stock of names. */
final class Variables {
  private final Map<String, Var> declared = new LinkedHashMap<>();
  private final Set<String> reserved;
  private final Multiset<String> counts = HashMultiset.create();

  /**
   * @param reserved the names that the file gives
   */
  Variables(Set<String> reserved) {
    this.reserved = new HashSet<>(reserved);
  }

  /** Such as {@code relu_3.tmp_0}, as Paddle 2 would call it. */
  String fresh(String hint) {
    String name;
    do {
      name = hint + "_" + counts.add(hint, 1) + ".tmp_0";
    } while (reserved.contains(name) || declared.containsKey(name));
    return name;
  }

  String declare(Var var) {
    declared.put(var.name(), var);
    return var.name();
  }

  Optional<Var> find(String name) {
    return Optional.ofNullable(declared.get(name));
  }

  TensorType type(String name) {
    return find(name)
        .flatMap(Var::tensor)
        .orElseThrow(() -> new Refusal("on a value that is no dense tensor of numbers"));
  }

  Collection<Var> all() {
    return declared.values();
  }
}
