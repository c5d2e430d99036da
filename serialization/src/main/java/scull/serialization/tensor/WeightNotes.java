package scull.serialization.tensor;

import com.google.common.collect.ImmutableSet;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import net.razorvine.pickle.Unpickler;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.serialization.files.InputFiles;

/**
 * Reads a {@code .pdiparams.info} file: a pickled dictionary with a few facts about each weight.
 * The library builds only plain values from a pickle, and runs none of its code.
 */
public final class WeightNotes {
  static final DiagnosticType DAMAGED =
      DiagnosticType.error(
          "saved-weights",
          "%s does not hold Paddle's notes on the weights",
          "save the model again; or remove that file, and every weight is trained");

  private WeightNotes() {}

  /** The weights that take no gradient: frozen parameters, and buffers. */
  public static ImmutableSet<String> frozen(Path file) {
    ImmutableSet.Builder<String> frozen = ImmutableSet.builder();
    for (Map.Entry<?, ?> entry : load(file).entrySet()) {
      if (!(entry.getKey() instanceof String name && entry.getValue() instanceof Map<?, ?> facts)) {
        throw new UsageException(DAMAGED.with(file));
      }
      if (Boolean.TRUE.equals(facts.get("stop_gradient"))
          || !Boolean.TRUE.equals(facts.get("trainable"))) {
        frozen.add(name);
      }
    }
    return frozen.build();
  }

  private static Map<?, ?> load(Path file) {
    byte[] content = InputFiles.readDescription(file);
    try {
      if (new Unpickler().loads(content) instanceof Map<?, ?> notes) {
        return notes;
      }
      throw new UsageException(DAMAGED.with(file));
    } catch (IOException | RuntimeException | OutOfMemoryError | StackOverflowError e) {
      // The library believes the lengths and the nesting that a damaged file states.
      throw new UsageException(DAMAGED.with(file));
    }
  }
}
