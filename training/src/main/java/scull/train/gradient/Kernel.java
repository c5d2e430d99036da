package scull.train.gradient;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import com.google.common.base.Suppliers;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.io.Resources;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.function.Supplier;
import scull.ir.Attribute;
import scull.ir.Op;
import scull.ir.op.Slots;
import scull.ir.text.TextForm;

/** The slots of one of Paddle's gradient kernels, as a line of kernels.txt states them. */
record Kernel(
    ImmutableList<String> reads,
    ImmutableList<String> writes,
    Supplier<ImmutableList<Attribute>> defaults) {
  private static final String TABLE = "kernels.txt";
  private static final String GRADIENT = "'";
  private static final String REQUIRED = "+";
  private static final Splitter WORDS = Splitter.on(' ').omitEmptyStrings();

  /** By the type of the forward op. */
  static final ImmutableMap<String, Kernel> ALL = load();

  Rule rule() {
    return new Rule(gradients(writes), gradients(reads), site -> site.emit(gradient(site)));
  }

  /** The gradient op, not yet emitted. */
  Op gradient(Site site) {
    Op op = site.like(site.op().type() + "_grad");
    for (Attribute fallback : defaults.get()) {
      if (op.attribute(fallback.name()).isEmpty()) {
        op = op.with(fallback.name(), fallback.value());
      }
    }
    for (String word : reads) {
      String slot = slot(word);
      if (word.startsWith(REQUIRED)) {
        site.requireOutput(slot);
      }
      List<String> names = word.endsWith(GRADIENT) ? site.given(slot) : site.values(slot);
      op = names.isEmpty() ? op : op.withInput(spelling(word), names);
    }
    for (String word : writes) {
      String slot = slot(word);
      List<String> names = word.endsWith(GRADIENT) ? site.wanted(slot) : site.op().input(slot);
      op = names.isEmpty() ? op : op.withOutput(spelling(word), names);
    }
    return op;
  }

  private static ImmutableList<String> gradients(List<String> words) {
    return words.stream()
        .filter(word -> word.endsWith(GRADIENT))
        .map(Kernel::slot)
        .collect(toImmutableList());
  }

  private static String slot(String word) {
    return word.replace(GRADIENT, "").replace(REQUIRED, "");
  }

  private static String spelling(String word) {
    return word.endsWith(GRADIENT) ? Slots.gradientOf(slot(word)) : slot(word);
  }

  private static ImmutableMap<String, Kernel> load() {
    ImmutableMap.Builder<String, Kernel> all = ImmutableMap.builder();
    try {
      for (String line : Resources.readLines(Resources.getResource(Kernel.class, TABLE), UTF_8)) {
        if (!line.isEmpty() && !line.startsWith("#")) {
          int colon = line.indexOf(':');
          Kernel kernel = parse(line.substring(colon + 1));
          WORDS.split(line.substring(0, colon)).forEach(type -> all.put(type, kernel));
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return all.buildOrThrow();
  }

  private static Kernel parse(String text) {
    int arrow = text.indexOf("->");
    int brace = text.contains("{") ? text.indexOf('{') : text.length();
    return new Kernel(
        ImmutableList.copyOf(WORDS.split(text.substring(0, arrow))),
        ImmutableList.copyOf(WORDS.split(text.substring(arrow + 2, brace))),
        Suppliers.memoize(
            () ->
                TextForm.parse("defaults() " + text.substring(brace), TABLE)
                    .root()
                    .ops()
                    .get(0)
                    .attributes()));
  }
}
