package scull.cli;

import com.google.common.base.CharMatcher;
import java.util.List;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;

/**
 * Refuses a name that Java has not read as it was written, since it would mean another file.
 *
 * <p>Java decodes names by the locale, and loses the bytes that do not fit. The start script
 * therefore gives it a UTF-8 locale.
 */
final class Names {
  private static final DiagnosticType NOT_UTF_8 =
      DiagnosticType.error(
          "name-encoding",
          "\"%s\" is not valid UTF-8, as names must be in every locale",
          "rename it, as with convmv; a folder of data may hold files of any name");

  private static final DiagnosticType NO_LOCALE =
      DiagnosticType.error(
          "locale-missing",
          "Java cannot read \"%s\" in a locale whose encoding is %s",
          "install the locale C.UTF-8, and start Scull with its scull script");

  private static final char REPLACEMENT = 0xFFFD;

  private Names() {}

  /** The working folder counts too: Java resolves every relative path against its name. */
  static void requireIntact(List<String> arguments) {
    String encoding = System.getProperty("sun.jnu.encoding", "UTF-8");
    arguments.forEach(argument -> requireIntact(argument, encoding));
    requireIntact(System.getProperty("user.dir", ""), encoding);
  }

  private static void requireIntact(String name, String encoding) {
    if (!encoding.equals("UTF-8") && !CharMatcher.ascii().matchesAllOf(name)) {
      throw new UsageException(NO_LOCALE.with(name, encoding));
    }
    if (name.indexOf(REPLACEMENT) >= 0) {
      throw new UsageException(NOT_UTF_8.with(name));
    }
  }
}
