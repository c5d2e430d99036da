package scull.ir.testing;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;

/** Where tests find their files. */
public final class Fixtures {
  private Fixtures() {}

  /** A path inside the project. */
  public static Path project(String path) {
    return Path.of(System.getProperty("scull.root", ".."))
        .toAbsolutePath()
        .resolve(path)
        .normalize();
  }

  /** A path inside the reference material beside the project. Skips the test if that is absent. */
  public static Path shared(String path) {
    Path found = project("../shared").resolve(path);
    assumeTrue(Files.exists(found), "../shared/" + path + " is absent");
    return found;
  }
}
