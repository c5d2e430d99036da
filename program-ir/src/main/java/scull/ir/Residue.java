package scull.ir;

import java.util.Base64;

/**
 * Wire bytes of whatever a saved node held beyond what the IR models, such as fields of a newer
 * Paddle. Only the serializer interprets them; passes carry them along.
 *
 * @param base64 the bytes, as text so that the value is immutable and comparable
 */
public record Residue(String base64) {
  public static final Residue NONE = new Residue("");

  public static Residue of(byte[] bytes) {
    return bytes.length == 0 ? NONE : new Residue(Base64.getEncoder().encodeToString(bytes));
  }

  public byte[] bytes() {
    return Base64.getDecoder().decode(base64);
  }

  public boolean isEmpty() {
    return base64.isEmpty();
  }
}
