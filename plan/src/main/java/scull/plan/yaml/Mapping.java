package scull.plan.yaml;

import com.google.common.collect.ImmutableList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.snakeyaml.engine.v2.nodes.MappingNode;
import org.snakeyaml.engine.v2.nodes.NodeTuple;
import org.snakeyaml.engine.v2.nodes.ScalarNode;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Wording;

/** The keys of one mapping. Those that its reader asks for are the valid ones. */
final class Mapping {
  private static final DiagnosticType UNKNOWN_KEY =
      DiagnosticType.error("config-key", "%s has no setting \"%s\"", "%3$s");
  private static final DiagnosticType DUPLICATE_KEY =
      DiagnosticType.error(
          "config-duplicate", "%s is already stated on line %d", "remove one of them");
  private static final DiagnosticType MISSING_KEY =
      DiagnosticType.error("config-missing", "%s needs \"%s\"", "add it");

  private final Setting owner;
  private final Map<String, Setting> stated = new LinkedHashMap<>();
  private final Set<String> asked = new LinkedHashSet<>();

  private Mapping(Setting owner) {
    this.owner = owner;
  }

  /** A key with nothing under it holds an empty mapping. */
  static Optional<Mapping> of(Setting setting) {
    Mapping mapping = new Mapping(setting);
    if (setting.node() instanceof MappingNode node) {
      node.getValue().forEach(mapping::add);
    } else if (!setting.isEmpty()) {
      return setting.reject("\"key: value\" pairs, with a space after each colon");
    }
    return Optional.of(mapping);
  }

  /** A mapping without keys, for a setting that is written in its short form. */
  static Mapping empty(Setting owner) {
    return new Mapping(owner);
  }

  Optional<Setting> get(String key) {
    asked.add(key);
    return Optional.ofNullable(stated.get(key));
  }

  /** A setting that has two spellings. */
  Optional<Setting> get(String key, String synonym) {
    return either(get(key), get(synonym));
  }

  /** Whichever is stated; both at once are an error. */
  static Optional<Setting> either(Optional<Setting> first, Optional<Setting> second) {
    if (first.isPresent() && second.isPresent()) {
      second.get().report(DUPLICATE_KEY.with(first.get().name(), first.get().line()));
    }
    return first.or(() -> second);
  }

  Optional<Setting> require(String key) {
    Optional<Setting> setting = get(key);
    if (setting.isEmpty()) {
      owner.report(MISSING_KEY.with(owner.name(), key));
    }
    return setting;
  }

  Optional<Integer> integer(String key, int least, int most) {
    return get(key).flatMap(setting -> setting.integer(least, most));
  }

  Optional<Double> number(String key, Interval interval) {
    return get(key).flatMap(setting -> setting.number(interval));
  }

  ImmutableList<Setting> all() {
    return ImmutableList.copyOf(stated.values());
  }

  /** The choice under {@code type}. Without one, the other keys cannot be judged, and pass. */
  <T> Optional<T> type(Map<String, T> spellings) {
    Optional<T> type = require("type").flatMap(setting -> setting.choice(spellings));
    if (type.isEmpty()) {
      asked.addAll(stated.keySet());
    }
    return type;
  }

  void reportUnknownKeys() {
    stated.forEach(
        (key, setting) -> {
          if (!asked.contains(key)) {
            setting.report(UNKNOWN_KEY.with(owner.name(), key, Wording.suggestion(key, asked)));
          }
        });
  }

  private void add(NodeTuple pair) {
    int line = YamlSyntax.line(pair.getKeyNode().getStartMark());
    if (!(pair.getKeyNode() instanceof ScalarNode key) || key.getValue().isBlank()) {
      owner.notes().report(line, UNKNOWN_KEY.with(owner.name(), "", "write a name as the key"));
      return;
    }
    Setting setting = owner.child(key.getValue().strip(), line, pair.getValueNode());
    Setting earlier = stated.putIfAbsent(setting.key(), setting);
    if (earlier != null) {
      setting.report(DUPLICATE_KEY.with(setting.name(), earlier.line()));
    }
    owner.notes().locate(setting.path(), line);
  }
}
