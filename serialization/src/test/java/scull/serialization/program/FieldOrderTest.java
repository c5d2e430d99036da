package scull.serialization.program;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableSet;
import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import scull.ir.testing.Fixtures;
import scull.serialization.proto.FrameworkProto.ProgramDesc;

/** Protobuf allows fields in any order, and a single one twice. Paddle writes neither. */
final class FieldOrderTest {
  /** The fields that the decoder walks itself: blocks, their variables and ops, and slots. */
  private static final ImmutableSet<String> WALKED =
      ImmutableSet.of("1", "1.3", "1.4", "1.4.1", "1.4.2");

  @Test
  void readsAnyOrderAsProtobufDoes() throws IOException {
    byte[] saved = Files.readAllBytes(Fixtures.project("testdata/ctr/main.pb"));
    for (int seed = 0; seed < 20; seed++) {
      byte[] mixed = shuffled(ByteString.copyFrom(saved), "", new Random(seed)).toByteArray();

      byte[] written = ProgramFiles.toBytes(ProgramFiles.fromBytes(mixed, "mixed"));

      assertThat(ProgramDesc.parseFrom(written))
          .isEqualTo(ProgramDesc.parseFrom(mixed))
          .isNotEqualTo(ProgramDesc.parseFrom(saved));
    }
  }

  private static ByteString shuffled(ByteString message, String path, Random random)
      throws IOException {
    List<ByteString> fields = new ArrayList<>();
    CodedInputStream in = message.newCodedInput();
    for (int start = 0; !in.isAtEnd(); start = in.getTotalBytesRead()) {
      int tag = in.readTag();
      String inner = path + (tag >> 3);
      if (WALKED.contains(inner)) {
        WireWriter field = new WireWriter(0);
        field.bytes(tag >> 3, shuffled(in.readBytes(), inner + ".", random).toByteArray());
        fields.add(field.take());
      } else {
        in.skipField(tag);
        fields.addAll(
            Collections.nCopies(
                1 + random.nextInt(2), message.substring(start, in.getTotalBytesRead())));
      }
    }
    if (!path.isEmpty()) {
      Collections.shuffle(fields, random);
    }
    return ByteString.copyFrom(fields);
  }
}
