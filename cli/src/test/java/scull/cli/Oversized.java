package scull.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static scull.cli.Outcome.scull;

import com.google.common.collect.ImmutableList;
import com.google.protobuf.CodedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.OptionalInt;
import java.util.stream.IntStream;
import java.util.zip.GZIPOutputStream;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Residue;
import scull.ir.Value;
import scull.ir.testing.Sketch;

/** Makes input that is too large or too deep, in little room. */
final class Oversized {
  private Oversized() {}

  /** It takes no room on the disk. */
  static void holes(Path file, long size) throws IOException {
    try (RandomAccessFile sparse = new RandomAccessFile(file.toFile(), "rw")) {
      sparse.setLength(size);
    }
  }

  static void gzipBomb(Path file) throws IOException {
    ByteArrayOutputStream member = new ByteArrayOutputStream();
    try (OutputStream zipped = new GZIPOutputStream(member)) {
      zipped.write(" ".repeat(1 << 20).getBytes(UTF_8));
    }
    try (OutputStream bomb = Files.newOutputStream(file)) {
      for (int mebibytes = 0; mebibytes < 8192; mebibytes++) {
        member.writeTo(bomb);
      }
    }
  }

  static byte[] blockOfEmpty(int tag, long count) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    CodedOutputStream program = CodedOutputStream.newInstance(bytes);
    program.writeString(1, (Character.toString(tag) + "\0").repeat((int) count));
    program.flush();
    return bytes.toByteArray();
  }

  /** Each block runs the next so many times. None is another's parent. */
  static Program nested(int count, int runs) {
    return Program.of(
        IntStream.rangeClosed(0, count)
            .mapToObj(
                index ->
                    Block.of(
                        index,
                        index == 0 ? -1 : 0,
                        List.of(),
                        Collections.nCopies(
                            index < count ? runs : 0,
                            Op.of("while").with("sub_block", new Value.BlockRef(index + 1)))))
            .toList());
  }

  /** Thirty blocks each see the two before them, and thousands more see the last two of those. */
  static Program widelySeeing() {
    List<Block> blocks = new ArrayList<>();
    for (int index = 0; index < 10_000; index++) {
      int parent = index < 5_000 ? Math.min(index - 1, 0) : Math.min(index - 1, 5_030);
      blocks.add(
          new Block(
              index,
              parent,
              OptionalInt.of(Math.max(-1, parent - 1)),
              ImmutableList.of(),
              ImmutableList.of(),
              Residue.NONE));
    }
    return Program.of(blocks);
  }

  static String nestedText(int levels) {
    String step =
        "var emb@GRAD: selected_rows float32[100, 8]\nvar w@GRAD: float32[8, 1]\n"
            + Sketch.training(Sketch.SGD);
    String run =
        "Out: state = conditional_block(Cond: state, Input: state) {sub_block: block %d}\n";
    StringBuilder text = new StringBuilder(run.formatted(1) + step);
    for (int level = 1; level <= levels; level++) {
      text.append("block %d parent %d {\n".formatted(level, level - 1))
          .append(level < levels ? run.formatted(level + 1) : "state = scale(X: state)\n")
          .append("}\n");
    }
    return text.toString();
  }

  static String laughs() {
    StringBuilder text = new StringBuilder("a0: &a0 [x]\n");
    for (int level = 1; level < 30; level++) {
      text.append("a%d: &a%<d [%s]\n".formatted(level, ("*a" + (level - 1) + ", ").repeat(9)));
    }
    return text.toString();
  }

  /**
   * PIR ops of which each lists the one before it a thousand times, so the last has a billion
   * entries.
   */
  static String listsOfLists() {
    String op = "{'#':'%s','I':[%s],'O':[{'%%':%d,'TT':{'#':'0.t_dtensor','D':[{},[]]}}]},";
    StringBuilder ops = new StringBuilder(op.formatted("1.data", "", 1));
    for (int value = 1; value <= 3; value++) {
      String operands = String.join(",", Collections.nCopies(1_000, "{'%':" + value + "}"));
      ops.append(op.formatted("0.combine", operands, value + 1));
    }
    return ops.toString().replace('\'', '"') + "{}]}]}]}}";
  }
}
