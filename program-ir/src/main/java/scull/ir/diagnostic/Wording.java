package scull.ir.diagnostic;

import static java.util.stream.Collectors.joining;

import com.google.common.base.Ascii;
import com.google.common.collect.ImmutableList;
import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import org.apache.commons.text.similarity.LevenshteinDistance;

/** Phrases that many messages need. */
public final class Wording {
  /**
   * Each suggestion searches all choices, so a long list of wrong names is reported only so far.
   */
  public static final int MOST_SUGGESTIONS = 20;

  private static final int MOST_LISTED = 4;

  /** Comparing two names takes the product of their lengths. */
  private static final int LONGEST_COMPARED = 100;

  private static final ImmutableList<String> UNITS =
      ImmutableList.of("KiB", "MiB", "GiB", "TiB", "PiB", "EiB");

  private Wording() {}

  /** Such as {@code 34.3 MiB}. */
  public static String bytes(long count) {
    if (count < 1024) {
      return count + " B";
    }
    int power = (63 - Long.numberOfLeadingZeros(count)) / 10;
    return String.format(
        Locale.ROOT, "%.1f %s", count / Math.pow(1024, power), UNITS.get(power - 1));
  }

  /** Such as {@code 1 op} or {@code 1,271 ops}. */
  public static String count(long number, String noun) {
    return String.format(
        Locale.ROOT, "%,d %s%s", number, noun, number == 1 ? "" : noun.endsWith("sh") ? "es" : "s");
  }

  /** The first few names, and how many more there are. */
  public static String list(Collection<String> names) {
    String shown = names.stream().limit(MOST_LISTED).collect(joining(", "));
    return names.size() <= MOST_LISTED
        ? shown
        : shown + " and " + (names.size() - MOST_LISTED) + " more";
  }

  /** A help line for a name that is not among the choices. */
  public static String suggestion(String wrong, Collection<String> choices) {
    return choices.stream()
        .min(
            Comparator.comparingInt(
                choice ->
                    LevenshteinDistance.getDefaultInstance()
                        .apply(compared(wrong), compared(choice))))
        .map(nearest -> "did you mean \"" + nearest + "\"?")
        .orElse("there is none to choose from, so remove it");
  }

  private static String compared(String name) {
    return Ascii.toLowerCase(name.substring(Math.max(0, name.length() - LONGEST_COMPARED)));
  }
}
