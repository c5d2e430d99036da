package scull.serialization.program;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;
import static scull.serialization.program.RoundTrips.FORMATS;
import static scull.serialization.program.RoundTrips.assertSurvives;
import static scull.serialization.program.RoundTrips.message;

import java.io.IOException;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;
import scull.ir.testing.Fixtures;
import scull.ir.text.TextForm;
import scull.serialization.files.InputFiles;
import scull.serialization.proto.FrameworkProto.ProgramDesc;

/** Programs that Paddle saved. */
final class SavedProgramsTest {
  /** Text is slow, so most of the corpus goes through it only with -Dscull.exhaustive=true. */
  private static final boolean EXHAUSTIVE = Boolean.getBoolean("scull.exhaustive");

  private static final String BINARY = ".*\\.(pb|pb\\.gz|pdmodel)";

  @TempDir Path folder;

  @TestFactory
  Stream<DynamicTest> wildProgramsSurvive() throws IOException {
    return files("wild", BINARY).stream()
        .map(
            file ->
                dynamicTest(file.toString(), () -> assertSurvives(saved(file), FORMATS, folder)));
  }

  @TestFactory
  Stream<DynamicTest> corpusProgramsSurvive() throws IOException {
    return files("corpus", BINARY).stream()
        .map(file -> dynamicTest(file.toString(), () -> assertCorpusProgramSurvives(file)));
  }

  @Test
  void paddlesTextDumpsReadAsTheStockParserReadsThem() throws IOException {
    for (Path file : files("wild", ".*\\.(pbtxt|prototxt)")) {
      assertThat(ProgramFiles.toBytes(ProgramFiles.read(file)))
          .isEqualTo(message(Files.readString(file)).toByteArray());
    }
  }

  @Test
  void anOrdinaryProgramHasNoResidue() {
    for (String file : List.of("corpus/models/dnn/main.pb", "wild/sharp_lac_26.pdmodel")) {
      assertThat(TextForm.print(ProgramFiles.read(Fixtures.shared(file))))
          .doesNotContain("residue");
    }
  }

  private void assertCorpusProgramSurvives(Path file) throws IOException {
    ProgramDesc saved = saved(file);
    boolean smallInput =
        !file.toString().contains("paddle-2.6.2") && saved.getSerializedSize() < 100_000;
    if (EXHAUSTIVE || smallInput) {
      assertSurvives(saved, FORMATS, folder);
    } else {
      assertThat(ProgramDesc.parseFrom(ProgramFiles.toBytes(ProgramFiles.read(file))))
          .isEqualTo(saved);
    }
  }

  private static ProgramDesc saved(Path file) throws IOException {
    return ProgramDesc.parseFrom(InputFiles.read(file, head -> {}));
  }

  private static List<Path> files(String root, String pattern) throws IOException {
    try (Stream<Path> all = Files.walk(Fixtures.shared(root), FileVisitOption.FOLLOW_LINKS)) {
      List<Path> found = all.filter(file -> file.toString().matches(pattern)).sorted().toList();
      assertThat(found).isNotEmpty();
      return found;
    }
  }
}
