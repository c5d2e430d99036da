package scull.ir.build;

import com.google.common.base.Splitter;
import java.util.Collections;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import scull.ir.Value;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Slots;

/** The addresses of servers, as {@code host:port}. */
final class Endpoints {
  private static final DiagnosticType BAD_ENDPOINT =
      DiagnosticType.error(
          "build-endpoint", "\"%s\" is not an endpoint", "write host:port, such as 127.0.0.1:6170");
  private static final DiagnosticType MISMATCH =
      DiagnosticType.error(
          "build-endpoint-map",
          "%s has %s for %s",
          "give one endpoint for all of them, or one for each in order");

  private static final Pattern ENDPOINT = Pattern.compile("[^\\s,]+:(\\d{1,5})");
  private static final int LAST_PORT = 65535;

  private Endpoints() {}

  static String one(String endpoint) {
    Matcher matcher = ENDPOINT.matcher(endpoint);
    if (!matcher.matches() || Integer.parseInt(matcher.group(1)) > LAST_PORT) {
      throw new UsageException(BAD_ENDPOINT.with(endpoint));
    }
    return endpoint;
  }

  static List<String> parse(String commaSeparated) {
    return Splitter.on(',')
        .trimResults()
        .splitToStream(commaSeparated)
        .map(Endpoints::one)
        .toList();
  }

  /** The endpoint of each variable. */
  static Value map(String op, List<String> endpoints, List<String> variables) {
    if (variables.isEmpty() || (endpoints.size() != 1 && endpoints.size() != variables.size())) {
      throw new UsageException(
          MISMATCH.with(
              op,
              Wording.count(endpoints.size(), "endpoint"),
              Wording.count(variables.size(), "variable")));
    }
    return Value.texts(
        endpoints.size() == 1
            ? Collections.nCopies(variables.size(), endpoints.get(0))
            : endpoints);
  }

  /** A server counts a barrier each time that it is named, so each is named once. */
  static void barrier(
      ProgramBuilder program,
      String type,
      List<String> endpoints,
      List<String> after,
      List<String> before) {
    program
        .op(type)
        .input(Slots.X, after)
        .output(Slots.OUT, before)
        .attribute("endpoints", Value.texts(endpoints.stream().distinct().toList()))
        .add();
  }
}
