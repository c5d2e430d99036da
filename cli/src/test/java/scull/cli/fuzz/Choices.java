package scull.cli.fuzz;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.UnaryOperator;

/** A fuzzer's bytes as a run of decisions. After the last byte, every decision is the first. */
final class Choices {
  private final byte[] bytes;
  private int next;

  Choices(byte[] bytes) {
    this.bytes = bytes.clone();
  }

  boolean hasMore() {
    return next < bytes.length;
  }

  int below(int count) {
    int value = nextByte();
    return (count > 256 ? value << 8 | nextByte() : value) % count;
  }

  boolean flag() {
    return below(2) == 1;
  }

  <T> T of(List<T> options) {
    return options.get(below(options.size()));
  }

  /** The list without one of its items, or with one repeated, moved or changed. */
  <T> ImmutableList<T> edit(List<T> items, UnaryOperator<T> change) {
    List<T> edited = new ArrayList<>(items);
    if (!items.isEmpty()) {
      int at = below(items.size());
      switch (below(8)) {
        case 1 -> edited.remove(at);
        case 2 -> edited.add(below(items.size()), items.get(at));
        case 3 -> Collections.swap(edited, at, below(items.size()));
        default -> edited.set(at, change.apply(items.get(at)));
      }
    }
    return ImmutableList.copyOf(edited);
  }

  private int nextByte() {
    return hasMore() ? Byte.toUnsignedInt(bytes[next++]) : 0;
  }
}
