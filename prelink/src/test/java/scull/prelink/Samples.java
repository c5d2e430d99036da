package scull.prelink;

import java.io.Serializable;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import java.util.function.ToIntFunction;

/** One of each kind of lambda and record component, with what they give. */
public final class Samples implements Supplier<List<Object>> {
  record Everything(
      boolean flag,
      byte tiny,
      char letter,
      short small,
      int number,
      long wide,
      float single,
      double exact,
      String text) {}

  record Nothing() {}

  interface Greeter {
    String name();

    default Supplier<String> greeting() {
      return () -> "hello " + name();
    }
  }

  private final class Inner {
    Supplier<Integer> outerSecret() {
      return Samples.this::secret;
    }
  }

  private int calls;

  private int secret() {
    return ++calls;
  }

  private static long doubled(long value) {
    return 2 * value;
  }

  private static Everything with(double exact, String text) {
    return new Everything(true, (byte) -1, 'c', (short) 2, 3, 1L << 40, -0f, exact, text);
  }

  @Override
  public List<Object> get() {
    long wide = 1L << 33;
    double half = 0.5;
    ToDoubleFunction<Integer> captures = value -> value + wide + half;
    Function<Integer, Long> widens = Samples::doubled;
    Function<Character, Long> widensLetter = Samples::doubled;
    ToIntFunction<List<Integer>> unboxes = Collections::max;
    LongSupplier widensResult = this::secret;
    IntFunction<StringBuilder> constructs = StringBuilder::new;
    IntFunction<int[]> allocates = int[]::new;
    Consumer<Long> discards = Samples::doubled;
    Function<CharSequence, Integer> unbound = CharSequence::length;
    Supplier<String> serializable = (Supplier<String> & Serializable) () -> "kept";
    Greeter greeter = () -> "you";
    discards.accept(1L);
    return List.of(
        captures.applyAsDouble(1),
        widens.apply(21),
        widensLetter.apply('a'),
        unboxes.applyAsInt(List.of(1, 7)),
        widensResult.getAsLong(),
        new Inner().outerSecret().get(),
        constructs.apply(5).capacity(),
        allocates.apply(3).length,
        unbound.apply("four"),
        serializable.get(),
        greeter.greeting().get(),
        with(Double.NaN, null).equals(with(Double.NaN, null)),
        with(0.0, "a").equals(with(-0.0, "a")),
        with(0.0, "a").equals(with(0.0, "b")),
        Objects.equals(with(0.0, "a"), (Object) new Nothing()),
        new Nothing().equals(new Nothing()),
        with(0.25, "a").hashCode(),
        with(0.25, null).hashCode(),
        with(0.25, "a").toString());
  }
}
