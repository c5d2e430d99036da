package scull.serialization.program;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import com.google.protobuf.ByteString;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;
import scull.ir.Api;
import scull.ir.Internal;
import scull.ir.Program;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.text.TextForm;
import scull.serialization.files.InputFiles;
import scull.serialization.files.OutputFiles;

/** Reads and writes programs without loss: binary, protobuf text or Scull's text form. */
@Api
public final class ProgramFiles {
  private static final DiagnosticType UNKNOWN_EXTENSION =
      DiagnosticType.error(
          "unknown-extension",
          "cannot tell a format from the name %s",
          "end it in .pb (binary), .pbtxt (protobuf text) or .scull (Scull's text form);"
              + " add .gz to compress it");

  private static final String GZIP = ".gz";

  private ProgramFiles() {}

  /** The file of a folder that has this name, with the extension of any format. */
  public static Optional<Path> find(Path folder, String name) {
    return Stream.of(".pb", ".pbtxt", ".scull")
        .flatMap(extension -> Stream.of(extension, extension + GZIP))
        .map(extension -> folder.resolve(name + extension))
        .filter(Files::exists)
        .findFirst();
  }

  /**
   * Reads a program in any format, gzipped or not, whatever the file's name.
   *
   * @throws UsageException if the file cannot be read or holds no program
   */
  public static Program read(Path file) {
    return ProgramReader.read(content(file), file.toString());
  }

  /**
   * The bytes of a file that should hold a program, unzipped.
   *
   * @hidden
   */
  @Internal
  public static byte[] content(Path file) {
    return InputFiles.read(file, head -> ForeignFiles.refuseWeights(head, file.toString()));
  }

  /** Like {@link #read}, from the content of a file. */
  public static Program fromBytes(byte[] content, String source) {
    return ProgramReader.read(content, source);
  }

  /**
   * Writes the whole file or nothing, in the format that its extension names.
   *
   * @throws UsageException if the extension is unknown or the file cannot be written
   */
  public static void write(Program program, Path file) {
    String name = Ascii.toLowerCase(String.valueOf(file.getFileName()));
    boolean zipped = name.endsWith(GZIP);
    String plain = zipped ? name.substring(0, name.length() - GZIP.length()) : name;
    byte[] content =
        switch (plain.substring(Math.max(0, plain.lastIndexOf('.')))) {
          case ".pb", ".pdmodel", "__model__" -> toBytes(program);
          case ".pbtxt", ".prototxt" ->
              ProtobufTextPrinter.print(ProgramEncoder.message(program)).getBytes(UTF_8);
          case ".scull" -> TextForm.print(program).getBytes(UTF_8);
          default -> throw new UsageException(UNKNOWN_EXTENSION.with(file));
        };
    OutputFiles.write(file, zipped ? gzip(content) : content);
  }

  /** The binary ProgramDesc that Paddle loads. Equal programs give the same bytes. */
  public static byte[] toBytes(Program program) {
    return toByteString(program).toByteArray();
  }

  /**
   * Like {@link #toBytes}, in half the memory.
   *
   * @hidden
   */
  @Internal
  public static ByteString toByteString(Program program) {
    return ProgramEncoder.encode(program);
  }

  private static byte[] gzip(byte[] content) {
    ByteArrayOutputStream zipped = new ByteArrayOutputStream();
    try (OutputStream out = new GZIPOutputStream(zipped)) {
      out.write(content);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return zipped.toByteArray();
  }
}
