package scull.ir.encoding;

import com.google.common.io.CharStreams;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import org.snakeyaml.engine.v2.api.YamlUnicodeReader;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;

/** Turns the files that users write into text. */
public final class Unicode {
  private static final DiagnosticType ENCODING =
      DiagnosticType.error("text-encoding", "%s is not UTF-8 text", "save it as UTF-8");

  private Unicode() {}

  /**
   * UTF-8, unless a byte order mark says otherwise.
   *
   * @throws UsageException if it is not
   */
  public static String decode(byte[] content, Object source) {
    try {
      return CharStreams.toString(new YamlUnicodeReader(new ByteArrayInputStream(content)));
    } catch (IOException e) {
      throw new UsageException(ENCODING.with(source));
    }
  }
}
