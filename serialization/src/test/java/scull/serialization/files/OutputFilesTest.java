package scull.serialization.files;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import scull.ir.diagnostic.UsageException;

final class OutputFilesTest {
  private static final byte[] CONTENT = {1, 2};

  @TempDir Path folder;

  @Test
  void makesTheFolderAndLeavesOnlyTheFile() {
    Path file = folder.resolve("new/a.pb");
    OutputFiles.write(file, new byte[] {9, 9, 9});
    OutputFiles.write(file, CONTENT);
    assertThat(file).hasBinaryContent(CONTENT);
    assertThat(file.getParent().toFile().list()).containsExactly("a.pb");
  }

  @Test
  void writesThroughALink() throws IOException {
    Path target = Files.createFile(folder.resolve("target"));
    Path link = Files.createSymbolicLink(folder.resolve("link"), target);
    OutputFiles.write(link, CONTENT);
    assertThat(link).isSymbolicLink();
    assertThat(target).hasBinaryContent(CONTENT);
  }

  @Test
  void saysWhatIsInTheWay() throws IOException {
    Path file = Files.createFile(folder.resolve("file"));
    assertThatThrownBy(() -> OutputFiles.write(file.resolve("a.pb"), CONTENT))
        .isInstanceOf(UsageException.class)
        .hasMessageContaining(file + " is in the way");
    assertThatThrownBy(() -> OutputFiles.write(folder, CONTENT))
        .isInstanceOf(UsageException.class)
        .hasMessageContaining("it is a folder");
  }
}
