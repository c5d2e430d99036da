package scull.serialization.program;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A run of a file's bytes, as a key. It is ordered so that crafted hash collisions stay cheap. */
final class Span implements Comparable<Span> {
  private final byte[] content;
  private final int from;
  private final int to;
  private final int hash;

  Span(byte[] content, int from, int to) {
    this.content = content;
    this.from = from;
    this.to = to;
    int sum = 0;
    for (int i = from; i < to; i++) {
      sum = 31 * sum + content[i];
    }
    this.hash = sum;
  }

  ByteString bytes() {
    return UnsafeByteOperations.unsafeWrap(content, from, to - from);
  }

  WireReader fields() {
    return new WireReader(content, from, to);
  }

  @Override
  public int compareTo(Span other) {
    return Arrays.compare(content, from, to, other.content, other.from, other.to);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Span span
        && Arrays.equals(content, from, to, span.content, span.from, span.to);
  }

  @Override
  public int hashCode() {
    return hash;
  }
}
