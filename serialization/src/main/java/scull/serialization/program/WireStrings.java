package scull.serialization.program;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableList;
import com.google.protobuf.ByteString;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharsetDecoder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Turns a program's saved strings into Java's and back, each distinct one once.
 *
 * <p>Paddle saves any bytes, such as a GBK path in a call stack. A byte that is not UTF-8 becomes a
 * lone surrogate, U+DC80 to U+DCFF, as in Python, so names stay distinct and are written unchanged.
 */
final class WireStrings {
  private static final int ESCAPES = 0xDC00;

  private final Map<ByteString, String> decoded = new HashMap<>();
  private final Map<String, ByteString> encoded = new HashMap<>();

  String decode(ByteString bytes) {
    return decoded.computeIfAbsent(bytes, WireStrings::toText);
  }

  ImmutableList<String> decode(List<ByteString> list) {
    ImmutableList.Builder<String> texts = ImmutableList.builderWithExpectedSize(list.size());
    for (ByteString bytes : list) {
      texts.add(decode(bytes));
    }
    return texts.build();
  }

  ByteString encode(String text) {
    return encoded.computeIfAbsent(text, WireStrings::toBytes);
  }

  List<ByteString> encode(List<String> texts) {
    List<ByteString> list = new ArrayList<>(texts.size());
    for (String text : texts) {
      list.add(encode(text));
    }
    return list;
  }

  static String toText(ByteString bytes) {
    if (bytes.isValidUtf8()) {
      return bytes.toStringUtf8();
    }
    CharsetDecoder decoder = UTF_8.newDecoder();
    ByteBuffer in = bytes.asReadOnlyByteBuffer();
    CharBuffer out = CharBuffer.allocate(bytes.size());
    while (decoder.decode(in, out, true).isError()) {
      out.put((char) (ESCAPES | (in.get() & 0xFF)));
    }
    return out.flip().toString();
  }

  private static ByteString toBytes(String text) {
    ByteArrayOutputStream out = new ByteArrayOutputStream(text.length());
    int start = 0;
    for (int i = 0; i < text.length(); i += Character.charCount(text.codePointAt(i))) {
      int point = text.codePointAt(i);
      if (point >= (ESCAPES | 0x80) && point <= (ESCAPES | 0xFF)) {
        out.writeBytes(text.substring(start, i).getBytes(UTF_8));
        out.write(point & 0xFF);
        start = i + 1;
      }
    }
    out.writeBytes(text.substring(start).getBytes(UTF_8));
    return ByteString.copyFrom(out.toByteArray());
  }
}
