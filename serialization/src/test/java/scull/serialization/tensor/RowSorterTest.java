package scull.serialization.tensor;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Random;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class RowSorterTest {
  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(ints = {1, 12, 100, 1000, 5000, 1 << 20})
  void putsRowsInPlaceWhateverTheMemory(int memory) throws IOException {
    int rows = 1003;
    Random random = new Random(memory);
    float[] expected = new float[rows * 3];
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    try (RowSorter sorter = new RowSorter(rows, 3, memory, folder.resolve("spill"))) {
      // Some rows never come, and some come twice.
      for (int count = 0; count < rows; count++) {
        int index = count == 0 ? rows - 1 : random.nextInt(rows);
        float[] values = {random.nextFloat(), count, -index};
        System.arraycopy(values, 0, expected, 3 * index, 3);
        sorter.add(index, values);
      }
      sorter.writeTo(out);
    }
    float[] found = new float[out.size() / Float.BYTES];
    ByteBuffer.wrap(out.toByteArray()).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().get(found);
    assertThat(found).containsExactly(expected);
    assertThat(folder).isEmptyDirectory();
  }
}
