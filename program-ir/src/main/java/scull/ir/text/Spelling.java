package scull.ir.text;

import com.google.common.base.Ascii;
import com.google.common.base.CharMatcher;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import java.util.Arrays;
import java.util.HexFormat;
import scull.ir.op.Slots;

/** How names, strings and enum constants are written. */
final class Spelling {
  /** The slot that an output without a slot name goes to. */
  static final String DEFAULT_OUTPUT = Slots.OUT;

  /** The characters of keywords, numbers and names that need no quotes. */
  static final CharMatcher WORD =
      CharMatcher.inRange('a', 'z')
          .or(CharMatcher.inRange('A', 'Z'))
          .or(CharMatcher.inRange('0', '9'))
          .or(CharMatcher.anyOf("_.@/+-"))
          .precomputed();

  private Spelling() {}

  static String name(String name) {
    return !name.isEmpty() && WORD.matchesAllOf(name) ? name : quoted(name);
  }

  static String quoted(String text) {
    StringBuilder out = new StringBuilder(text.length() + 2).append('"');
    for (int i = 0; i < text.length(); ) {
      int point = text.codePointAt(i);
      i += Character.charCount(point);
      switch (point) {
        case '"' -> out.append("\\\"");
        case '\\' -> out.append("\\\\");
        case '\n' -> out.append("\\n");
        case '\r' -> out.append("\\r");
        case '\t' -> out.append("\\t");
        default -> {
          if (needsEscape(point)) {
            out.append("\\u").append(HexFormat.of().toHexDigits((char) point));
          } else {
            out.appendCodePoint(point);
          }
        }
      }
    }
    return out.append('"').toString();
  }

  static String label(Enum<?> constant) {
    return Ascii.toLowerCase(constant.name());
  }

  static <E extends Enum<E>> ImmutableMap<String, E> byLabel(E[] constants) {
    return Maps.uniqueIndex(Arrays.asList(constants), Spelling::label);
  }

  /**
   * Characters that editors hide or UTF-8 cannot hold. The ranges are fixed so that the output does
   * not depend on the JDK's version of Unicode.
   */
  private static boolean needsEscape(int point) {
    return point < 0x20
        || (point >= 0x7f && point <= 0xa0)
        || (point >= 0x200b && point <= 0x200f)
        || (point >= 0x2028 && point <= 0x202e)
        || (point >= 0x2060 && point <= 0x206f)
        || (point >= Character.MIN_SURROGATE && point <= Character.MAX_SURROGATE)
        || point == 0xfeff
        || (point >= 0xfffd && point <= 0xffff);
  }
}
