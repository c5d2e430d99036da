package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.stream.Stream;

/** What one command line did. */
record Outcome(int status, String out, String err) {
  static Outcome scull(Object... args) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    int status =
        Main.run(
            Stream.of(args).map(Object::toString).toArray(String[]::new),
            new PrintWriter(out),
            new PrintWriter(err));
    return new Outcome(status, out.toString(), err.toString());
  }

  void assertDone() {
    assertThat(status).as(err).isZero();
  }

  void assertFailed(int expected, String... words) {
    assertThat(err).contains(words).doesNotContain("error[internal]", "\tat ");
    assertThat(status).as(err).isEqualTo(expected);
    assertThat(out).isEmpty();
  }
}
