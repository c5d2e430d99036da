package scull.serialization.program;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.TextFormat;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import scull.ir.Program;
import scull.serialization.proto.FrameworkProto.ProgramDesc;

/** Sends saved programs through files of each format. */
final class RoundTrips {
  static final List<String> FORMATS = List.of("pb", "pbtxt", "scull");

  private RoundTrips() {}

  static ProgramDesc message(String protobufText) throws IOException {
    return TextFormat.parse(protobufText, ProgramDesc.class);
  }

  static Program read(ProgramDesc saved) {
    return ProgramReader.read(saved.toByteArray(), "saved.pb");
  }

  static void assertSurvives(ProgramDesc saved, List<String> formats, Path folder)
      throws IOException {
    Program program = read(saved);
    for (String format : formats) {
      Path file = folder.resolve("program." + format);
      ProgramFiles.write(program, file);
      ProgramDesc back = ProgramDesc.parseFrom(ProgramFiles.toBytes(ProgramFiles.read(file)));
      Files.delete(file);
      assertThat(back).as("through .%s", format).isEqualTo(saved);
    }
  }
}
