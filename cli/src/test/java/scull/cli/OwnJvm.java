package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Runs command lines one after another, in one new JVM whose heap and stack are known. */
final class OwnJvm {
  private static final String NEXT = ";";

  private OwnJvm() {}

  static List<Outcome> run(List<List<Object>> commands, Path folder, String... jvmOptions)
      throws IOException, InterruptedException {
    List<String> words = new ArrayList<>();
    words.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    words.addAll(List.of(jvmOptions));
    words.addAll(List.of("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"));
    words.addAll(List.of("-cp", System.getProperty("java.class.path"), OwnJvm.class.getName()));
    for (List<Object> command : commands) {
      command.forEach(word -> words.add(word.toString()));
      words.add(NEXT);
    }
    Path log = folder.resolve("outcomes");
    Process child =
        new ProcessBuilder(words).redirectErrorStream(true).redirectOutput(log.toFile()).start();
    try {
      assertThat(child.waitFor(10, TimeUnit.MINUTES)).as("it ends").isTrue();
    } finally {
      child.destroyForcibly();
    }
    assertThat(child.exitValue()).as(Files.readString(log)).isZero();
    List<Outcome> outcomes = new ArrayList<>();
    for (String line : Files.readAllLines(log)) {
      if (line.startsWith(NEXT)) {
        String[] fields = line.split("\0", -1);
        outcomes.add(new Outcome(Integer.parseInt(fields[1]), fields[2], fields[3]));
      }
    }
    assertThat(outcomes).hasSameSizeAs(commands);
    return outcomes;
  }

  public static void main(String[] arguments) {
    List<String> command = new ArrayList<>();
    for (String word : arguments) {
      if (word.equals(NEXT)) {
        Outcome outcome = Outcome.scull(command.toArray());
        System.out.println(
            String.join("\0", NEXT, "" + outcome.status(), outcome.out(), outcome.err())
                .replace('\n', ' '));
        command.clear();
      } else {
        command.add(word);
      }
    }
  }
}
