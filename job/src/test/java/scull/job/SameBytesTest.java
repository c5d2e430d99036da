package scull.job;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.testing.Fixtures;
import scull.ir.testing.RandomSketch;
import scull.ir.testing.Sketch;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;

final class SameBytesTest {
  @Property(seed = "5", tries = 40, shrinking = ShrinkingMode.OFF)
  void aJobNeverVaries(@ForAll long seed, @ForAll Mode mode) {
    assertThat(digest(random(seed), mode)).isEqualTo(digest(random(seed), mode));
  }

  /** Identity hashes and the order of {@code Set.of} hold still within one JVM. */
  @Test
  void anotherJvmWritesTheSameBytes(@TempDir Path folder) throws IOException, InterruptedException {
    Path output = folder.resolve("digests");
    Process other =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-Duser.language=tr",
                "-Duser.country=TR",
                "-cp",
                System.getProperty("java.class.path"),
                SameBytesTest.class.getName(),
                Fixtures.project("testdata/ctr").toString())
            .redirectOutput(output.toFile())
            .redirectError(folder.resolve("errors").toFile())
            .start();
    try {
      List<String> ours = digests(Fixtures.project("testdata/ctr"));
      assertThat(other.waitFor()).as(Files.readString(folder.resolve("errors"))).isZero();
      assertThat(Files.readAllLines(output)).isEqualTo(ours).doesNotHaveDuplicates();
    } finally {
      other.destroy();
    }
  }

  public static void main(String[] args) {
    digests(Path.of(args[0])).forEach(System.out::println);
  }

  private static List<String> digests(Path model) {
    return Stream.concat(
            Stream.of(Sources.read(model)), LongStream.range(0, 10).mapToObj(SameBytesTest::random))
        .flatMap(source -> Stream.of(Mode.values()).map(mode -> digest(source, mode)))
        .toList();
  }

  private static Source random(long seed) {
    Sketch sketch = new RandomSketch(seed, 3, true).training();
    return Source.of(sketch.main(), sketch.startup());
  }

  private static String digest(Source source, Mode mode) {
    Hasher hasher = Hashing.sha256().newHasher();
    Transpiler.transpile(
            List.of(source), JobSpec.builder().mode(mode).trainers(2).build(), new Diagnostics())
        .files()
        .forEach((path, bytes) -> hasher.putUnencodedChars(path).putBytes(bytes.toByteArray()));
    return hasher.hash().toString();
  }
}
