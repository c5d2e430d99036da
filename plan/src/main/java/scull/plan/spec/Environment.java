package scull.plan.spec;

import com.google.common.primitives.Ints;
import java.util.Map;
import java.util.Optional;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;

/** Reads the environment variables that Paddle's users set. A blank one counts as unset. */
final class Environment {
  private static final DiagnosticType BAD_VARIABLE =
      DiagnosticType.error(
          "bad-environment",
          "the environment variable %s is \"%s\", but must be a whole number from %,d to %,d",
          "correct or unset %1$s");

  private Environment() {}

  static Optional<Integer> threads(Map<String, String> environment) {
    return integer(environment, "CPU_NUM", 1, Count.THREADS.limit());
  }

  static Optional<Integer> flag(Map<String, String> environment, CommunicatorFlag flag) {
    String text = environment.getOrDefault(flag.variable(), "").strip();
    // Paddle's C++ side reads the same variables, and takes these words.
    if (flag.isSwitch() && text.matches("(?i)true|false")) {
      return Optional.of(Boolean.parseBoolean(text) ? 1 : 0);
    }
    return integer(environment, flag.variable(), flag.least(), flag.most());
  }

  private static Optional<Integer> integer(
      Map<String, String> environment, String name, int least, int most) {
    String text = environment.getOrDefault(name, "").strip();
    if (text.isEmpty()) {
      return Optional.empty();
    }
    Integer value = Ints.tryParse(text);
    if (value == null || value < least || value > most) {
      throw new UsageException(BAD_VARIABLE.with(name, text, least, most));
    }
    return Optional.of(value);
  }
}
