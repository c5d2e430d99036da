package scull.verify.step;

import com.google.common.primitives.Doubles;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * A difference that the check allows where a parameter's verdict names it. job.json holds verdicts
 * as sentences, so these words are part of its format: no other class knows any, and the planner
 * must keep them.
 */
public enum Allowance {
  /** With the servers' rule and the type of the input's optimizer. */
  OTHER_RULE("apply %s in place of %s"),
  SERVERS_ADAM("the servers' Adam "),
  SERVERS_ADAGRAD("the servers' Adagrad "),
  /** With the value that the servers use. */
  FIXED_CONSTANT("use %s in place of the variable"),
  /** The rate follows the words. */
  FIXED_RATE("its rate at "),
  WEIGHT_DECAY("weight decay"),
  ADMISSION("keys are admitted"),
  COUNT_COLUMNS("columns 0 and 1 count"),
  UNCOUNTED_SHOWS("entry is not applied"),
  UNSEEDED(" as zero"),
  ACCUMULATED_STATISTICS("data_norm's statistics");

  private static final Pattern RATE = Pattern.compile(FIXED_RATE.words + "([\\d.]+(?:E-?\\d+)?)");

  private final String words;

  Allowance(String words) {
    this.words = words;
  }

  public boolean covers(Reference input, String parameter, Object... details) {
    return input.promises().allows(parameter, words(details));
  }

  /** What a verdict that names this difference contains. */
  public String words(Object... details) {
    return String.format(Locale.ROOT, words, details);
  }

  /** The rate that the parameter's verdict puts in the place of the input's. */
  public static Optional<Double> fixedRate(Reference input, String parameter) {
    return input.promises().differences().getOrDefault(parameter, List.of()).stream()
        .flatMap(how -> RATE.matcher(how).results())
        .map(found -> Doubles.tryParse(found.group(1)))
        .filter(Objects::nonNull)
        .findFirst();
  }
}
