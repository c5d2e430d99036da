import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;

/** Runs many command lines in one JVM: each argument is a file of words, and gets a .out beside it. */
class Commands {
  public static void main(String[] files) throws Exception {
    for (String file : files) {
      StringWriter said = new StringWriter();
      PrintWriter both = new PrintWriter(said);
      String[] words = Files.readAllLines(Path.of(file)).toArray(String[]::new);
      int status = scull.cli.Main.run(words, both, both);
      Files.writeString(Path.of(file + ".out"), status + "\n" + said);
    }
  }
}
