package scull.serialization.checkpoint;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.base.Ascii;
import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableList;
import com.google.common.hash.Hashing;
import com.google.common.primitives.Floats;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.diagnostic.UsageException;
import scull.ir.testing.Fixtures;
import scull.serialization.tensor.TensorHeader;

final class SavedValueTest {
  private static final RowLayout PLAIN = new RowLayout(2, false, RowLayout.Rule.SGD);
  private static final String TWO_BY_ONE =
      "00000000 0000000000000000 00000000 06000000 080510021001 0000803f 000000c0".replace(" ", "");

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({
    "3, false, SGD, 7 0 0 1 9 8 0.5 -2 1e-05, '[0.5, -2.0, 1.0E-5]'",
    "3, false, SGD, 7 0 0 1 9 8 0.5, '[0.5, 0.0, 0.0]'",
    "1, false, SGD, 7 0 0 1 9 8 0.5, '[0.5]'",
    "4, true, SGD, 7 0 0 1 9 8 0.5 -2, '[9.0, 8.0, 0.5, -2.0]'",
    "3, false, ADAGRAD, 7 0 0 1 9 8 1 6 2 3 6 6, '[1.0, 2.0, 3.0]'",
    "2, false, ADAM, 7 0 0 1 9 8 1 6 6 6 6 2 6 6 6 6, '[1.0, 2.0]'",
    "2, false, SGD, 007 0 0 0 0 0 +123456789e-09 -nan, '[0.12345679, NaN]'"
  })
  void readsARowAsALookupGivesIt(
      int width, boolean counts, RowLayout.Rule rule, String line, String row) throws IOException {
    assertThat(rows(shard(new RowLayout(width, counts, rule), line + "\n")))
        .hasToString("{7=" + row + "}");
  }

  /** The launcher's tests hold its reader to the same files. */
  @ParameterizedTest
  @EnumSource(RowLayout.Rule.class)
  void readsTheKeptShards(RowLayout.Rule rule) throws IOException {
    Path kept = Fixtures.project("testdata/shards");
    for (String accessor : List.of("sparse", "ctr")) {
      Map<String, List<Float>> expected = new LinkedHashMap<>();
      for (String line : Files.readAllLines(kept.resolve(accessor + ".rows.txt"))) {
        List<String> fields = Splitter.on(' ').splitToList(line);
        expected.put(fields.get(0), fields.stream().skip(1).map(Float::valueOf).toList());
      }
      String text =
          Files.readString(kept.resolve(accessor + "-" + Ascii.toLowerCase(rule.name()) + ".txt"));
      assertThat(rows(shard(new RowLayout(4, accessor.equals("ctr"), rule), text)))
          .hasSize(3)
          .isEqualTo(expected);
    }
  }

  @Test
  void keysAreUnsignedAndNoneIsLeftOut() throws IOException {
    String text =
        Stream.of("18446744073709551615", "18446744069414584320", "18446744069414584319")
            .map(key -> key + " 0 0 0 0 0 1 2\n")
            .collect(joining());
    assertThat(rows(shard(PLAIN, text)).keySet())
        .containsExactly("18446744073709551615", "18446744069414584320", "18446744069414584319");
  }

  @Test
  void linesMayStraddleBuffers() throws IOException {
    String text =
        IntStream.range(0, 40_000)
            .mapToObj(key -> key + " 0 0 0 0 0 " + key + " 1\n")
            .collect(joining());
    assertThat(rows(shard(PLAIN, text)))
        .hasSize(40_000)
        .allSatisfy((key, row) -> assertThat(row).containsExactly(Float.valueOf(key), 1f));
  }

  @ParameterizedTest
  @CsvSource({
    "1 0 0 0 0 0 1 2, ends in the middle of line 1",
    "1 0 0 0 0 0 1 2|2 0 0 0 0 0 1 2 3|, 'in line 2, 9 columns'",
    "1 0 0 0 0 0 1 x|, \"x\" for a number",
    "1 0 0 0 0 0 1 é|, no part of a number",
    "-1 0 0 0 0 0 1 2|, \"-1\" for a key",
    "18446744073709551616 0 0 0 0 0 1 2|, for a key",
    "|, 0 columns"
  })
  void namesWhatIsWrongWithAShard(String text, String words) {
    assertThatThrownBy(() -> rows(shard(PLAIN, text.replace('|', '\n'))))
        .isInstanceOf(UsageException.class)
        .hasMessageContaining(words);
  }

  @Test
  void findsAChangedByteByItsChecksum() throws IOException {
    SavedValue tensor = SavedValue.Tensor.of(file(HexFormat.of().parseHex(TWO_BY_ONE)));
    assertThat(rows(tensor)).hasToString("{0=[1.0], 1=[-2.0]}");
    Files.write(folder.resolve("file"), HexFormat.of().parseHex(TWO_BY_ONE.replace("c0", "40")));
    assertThatThrownBy(() -> rows(tensor)).hasMessageContaining("file does not match its checksum");
  }

  @Test
  void writesPaddlesHeaderAndRefusesEveryCutOffTensor() throws IOException {
    ByteArrayOutputStream header = new ByteArrayOutputStream();
    TensorHeader.write(TensorType.of(DataType.FLOAT32, 2, 1), header);
    byte[] whole = HexFormat.of().parseHex(TWO_BY_ONE);
    assertThat(header.toByteArray()).isEqualTo(Arrays.copyOf(whole, whole.length - 8));
    for (int length = 0; length < whole.length; length++) {
      SavedFile cut = file(Arrays.copyOf(whole, length));
      assertThatThrownBy(() -> SavedValue.Tensor.of(cut)).isInstanceOf(UsageException.class);
    }
  }

  private SavedValue shard(RowLayout layout, String text) throws IOException {
    return new SavedValue.Sharded(layout, ImmutableList.of(file(text.getBytes(UTF_8))));
  }

  private SavedFile file(byte[] content) throws IOException {
    Files.write(folder.resolve("file"), content);
    return new SavedFile(
        folder,
        "file",
        content.length,
        Optional.of(Hashing.sha256().hashBytes(content).toString()));
  }

  private static Map<String, List<Float>> rows(SavedValue value) throws IOException {
    Map<String, List<Float>> rows = new LinkedHashMap<>();
    value.readRows(
        row -> rows.put(Long.toUnsignedString(row.key()), List.copyOf(Floats.asList(row.values()))),
        bytes -> {});
    return rows;
  }
}
