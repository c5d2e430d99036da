package scull.plan.yaml;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.snakeyaml.engine.v2.api.LoadSettings;
import org.snakeyaml.engine.v2.api.lowlevel.Compose;
import org.snakeyaml.engine.v2.api.lowlevel.Parse;
import org.snakeyaml.engine.v2.common.Anchor;
import org.snakeyaml.engine.v2.events.AliasEvent;
import org.snakeyaml.engine.v2.events.CollectionEndEvent;
import org.snakeyaml.engine.v2.events.CollectionStartEvent;
import org.snakeyaml.engine.v2.events.Event;
import org.snakeyaml.engine.v2.events.ScalarEvent;
import org.snakeyaml.engine.v2.exceptions.Mark;
import org.snakeyaml.engine.v2.exceptions.MarkedYamlEngineException;
import org.snakeyaml.engine.v2.exceptions.YamlEngineException;
import org.snakeyaml.engine.v2.nodes.Node;
import org.snakeyaml.engine.v2.schema.CoreSchema;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.limit.Limit;

/** Turns text into YAML nodes, which keep their lines and the spelling of their values. */
final class YamlSyntax {
  static final int MOST_LEVELS = 32;

  private static final DiagnosticType BROKEN =
      DiagnosticType.error(
          "yaml-syntax",
          "cannot read %s as YAML: %s",
          "check the indentation (spaces, not tabs), brackets and quotes");

  // The core schema resolves merge keys. Aliases are limited by their bulk, not their number.
  private static final LoadSettings SETTINGS =
      LoadSettings.builder()
          .setSchema(new CoreSchema())
          .setMaxAliasesForCollections(Integer.MAX_VALUE)
          .build();

  private YamlSyntax() {}

  /** Empty for a file without content. */
  static Optional<Node> compose(String text, String source) {
    try {
      checkNesting(text, source);
      return new Compose(SETTINGS).composeString(text);
    } catch (MarkedYamlEngineException e) {
      String context =
          e.getContext() == null || e.getContext().isEmpty() ? "" : e.getContext() + ", ";
      throw broken(source, context + e.getProblem(), e.getProblemMark());
    } catch (YamlEngineException e) {
      throw broken(source, String.valueOf(e.getMessage()), Optional.empty());
    }
  }

  static int line(Optional<Mark> mark) {
    return mark.map(Mark::getLine).orElse(0) + 1;
  }

  /** A collection that has begun, and the length of all that stands before it. */
  private record Open(Optional<Anchor> anchor, long start) {}

  /** The composer recurses and copies merged keys, so depth, cycles and bulk are refused first. */
  private static void checkNesting(String text, String source) {
    Deque<Open> open = new ArrayDeque<>();
    Map<Anchor, Long> lengths = new HashMap<>();
    long written = 0;
    for (Event event : new Parse(SETTINGS).parseString(text)) {
      if (event instanceof CollectionStartEvent start) {
        open.push(new Open(start.getAnchor(), written++));
        if (open.size() > MOST_LEVELS) {
          throw broken(
              source, "it nests more than " + MOST_LEVELS + " levels deep", event.getStartMark());
        }
      } else if (event instanceof CollectionEndEvent) {
        long length = written - open.element().start();
        open.pop().anchor().ifPresent(anchor -> lengths.put(anchor, length));
      } else if (event instanceof ScalarEvent scalar) {
        long length = scalar.getValue().length() + 1L;
        scalar.getAnchor().ifPresent(anchor -> lengths.put(anchor, length));
        written += length;
      } else if (event instanceof AliasEvent alias) {
        if (open.stream().anyMatch(outer -> outer.anchor().equals(alias.getAnchor()))) {
          throw broken(
              source,
              "*" + alias.getAlias().getValue() + " is inside its own anchor",
              event.getStartMark());
        }
        written += lengths.getOrDefault(alias.getAlias(), 0L);
        Limit.EXPANDED_CONFIG.require(written, source);
      }
    }
  }

  private static UsageException broken(String source, String problem, Optional<Mark> mark) {
    return new UsageException(
        BROKEN.with(source, problem).at(mark.isPresent() ? source + ":" + line(mark) : ""));
  }
}
