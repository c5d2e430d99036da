package scull.ir.diagnostic;

import java.util.Locale;
import scull.ir.Api;

/**
 * One kind of finding. Each is a constant beside the code that reports it.
 *
 * @param template the message, as a {@link String#format} pattern
 * @param help what to do, as a pattern over the same arguments (refer to them as {@code %2$s})
 */
@Api
public record DiagnosticType(String code, Level level, String template, String help) {
  public static DiagnosticType error(String code, String template, String help) {
    return new DiagnosticType(code, Level.ERROR, template, help);
  }

  public static DiagnosticType warning(String code, String template, String help) {
    return new DiagnosticType(code, Level.WARNING, template, help);
  }

  public static DiagnosticType notice(String code, String template, String help) {
    return new DiagnosticType(code, Level.NOTICE, template, help);
  }

  public Diagnostic with(Object... arguments) {
    return new Diagnostic(
        code,
        level,
        String.format(Locale.ROOT, template, arguments),
        "",
        String.format(Locale.ROOT, help, arguments));
  }
}
