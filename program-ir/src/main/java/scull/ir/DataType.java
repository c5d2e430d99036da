package scull.ir;

import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;

/** The element type of a tensor. */
public enum DataType {
  BOOL(0, 1),
  INT16(1, 2),
  INT32(2, 4),
  INT64(3, 8),
  FLOAT16(4, 2),
  FLOAT32(5, 4),
  FLOAT64(6, 8),
  SIZE_T(19, 8),
  UINT8(20, 1),
  INT8(21, 1),
  BFLOAT16(22, 2),
  COMPLEX64(23, 8),
  COMPLEX128(24, 16),
  PSTRING(29, 0),
  FLOAT8_E4M3FN(32, 1),
  FLOAT8_E5M2(33, 1);

  private final int code;
  private final int bytes;

  DataType(int code, int bytes) {
    this.code = code;
    this.bytes = bytes;
  }

  /** Paddle's number for this type, which {@code dtype} attributes hold. */
  public int code() {
    return code;
  }

  /** The type that has this number in Paddle. */
  public static Optional<DataType> ofCode(long code) {
    return Arrays.stream(values()).filter(type -> type.code == code).findFirst();
  }

  /** The size of one element, or 0 where it varies. */
  public int bytes() {
    return bytes;
  }

  /** The name that Paddle's Python uses, such as {@code float32}. */
  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }
}
