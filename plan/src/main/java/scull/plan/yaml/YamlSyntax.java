package scull.plan.yaml;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.snakeyaml.engine.v2.api.LoadSettings;
import org.snakeyaml.engine.v2.api.lowlevel.Compose;
import org.snakeyaml.engine.v2.api.lowlevel.Parse;
import org.snakeyaml.engine.v2.common.Anchor;
import org.snakeyaml.engine.v2.events.AliasEvent;
import org.snakeyaml.engine.v2.events.CollectionEndEvent;
import org.snakeyaml.engine.v2.events.CollectionStartEvent;
import org.snakeyaml.engine.v2.events.Event;
import org.snakeyaml.engine.v2.exceptions.Mark;
import org.snakeyaml.engine.v2.exceptions.MarkedYamlEngineException;
import org.snakeyaml.engine.v2.exceptions.YamlEngineException;
import org.snakeyaml.engine.v2.nodes.Node;
import org.snakeyaml.engine.v2.schema.CoreSchema;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;

/** Turns text into YAML nodes, which keep their lines and the spelling of their values. */
final class YamlSyntax {
  static final int MOST_LEVELS = 32;

  private static final DiagnosticType BROKEN =
      DiagnosticType.error(
          "yaml-syntax",
          "cannot read %s as YAML: %s",
          "check the indentation (spaces, not tabs), brackets and quotes");

  // The core schema resolves merge keys. Aliases are never expanded, so any number is harmless.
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

  /** The composer recurses, so depth and cycles are refused before it starts. */
  private static void checkNesting(String text, String source) {
    List<Optional<Anchor>> open = new ArrayList<>();
    for (Event event : new Parse(SETTINGS).parseString(text)) {
      if (event instanceof CollectionStartEvent start) {
        open.add(start.getAnchor());
        if (open.size() > MOST_LEVELS) {
          throw broken(
              source, "it nests more than " + MOST_LEVELS + " levels deep", event.getStartMark());
        }
      } else if (event instanceof CollectionEndEvent) {
        open.remove(open.size() - 1);
      } else if (event instanceof AliasEvent alias && open.contains(alias.getAnchor())) {
        throw broken(
            source,
            "*" + alias.getAlias().getValue() + " is inside its own anchor",
            event.getStartMark());
      }
    }
  }

  private static UsageException broken(String source, String problem, Optional<Mark> mark) {
    return new UsageException(
        BROKEN.with(source, problem).at(mark.isPresent() ? source + ":" + line(mark) : ""));
  }
}
