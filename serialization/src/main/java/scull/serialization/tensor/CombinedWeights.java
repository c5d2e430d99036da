package scull.serialization.tensor;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableMap;
import com.google.common.io.ByteSource;
import com.google.common.io.CountingInputStream;
import com.google.common.io.MoreFiles;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.serialization.files.FailureReason;

/** Finds each tensor of a {@code .pdiparams} file, and reads none of their values. */
public final class CombinedWeights {
  static final DiagnosticType UNFIT =
      DiagnosticType.error(
          "saved-weights",
          "%s %s",
          "save the model again, and keep its files together; the job starts from these weights");

  /** Python sorts names by code point, which is the order of their UTF-8. */
  private static final Comparator<Var> BY_NAME =
      Comparator.comparing(var -> var.name().getBytes(UTF_8), Arrays::compareUnsigned);

  private CombinedWeights() {}

  /**
   * For each of the program's weights, the part of the file that is a tensor file of its own.
   *
   * @throws UsageException unless the file holds exactly those
   */
  public static ImmutableMap<String, ByteSource> read(Path file, List<Var> weights) {
    if (!Files.isRegularFile(file)) {
      throw new UsageException(UNFIT.with(file, "does not exist"));
    }
    ByteSource whole = MoreFiles.asByteSource(file);
    ImmutableMap.Builder<String, ByteSource> parts = ImmutableMap.builder();
    try (CountingInputStream in =
        new CountingInputStream(new BufferedInputStream(whole.openStream()))) {
      long size = whole.size();
      for (Var weight : weights.stream().sorted(BY_NAME).toList()) {
        long start = in.getCount();
        long bytes = header(in, weight, file, start == size).bytes().orElseThrow();
        if (bytes > size - in.getCount()) {
          throw new UsageException(UNFIT.with(file, "is cut off in \"" + weight.name() + "\""));
        }
        in.skipNBytes(bytes);
        parts.put(weight.name(), whole.slice(start, in.getCount() - start));
      }
      if (in.getCount() < size) {
        throw new UsageException(UNFIT.with(file, "holds more than the program's weights"));
      }
    } catch (IOException e) {
      throw new UsageException(UNFIT.with(file, "cannot be read: " + FailureReason.of(e)));
    }
    return parts.buildKeepingLast();
  }

  private static TensorType header(CountingInputStream in, Var weight, Path file, boolean isAtEnd)
      throws IOException {
    String name = '"' + weight.name() + '"';
    Optional<TensorType> found = TensorHeader.read(in);
    if (found.isEmpty()) {
      throw new UsageException(
          UNFIT.with(
              file, isAtEnd ? "ends before " + name : "has no tensor where " + name + " belongs"));
    }
    TensorType declared = weight.tensor().orElseThrow();
    TensorType stored = found.get();
    // Versions of Paddle differ on whether a scalar has rank 0 or 1.
    boolean areScalars = declared.elements().orElse(0) == 1 && stored.elements().orElse(0) == 1;
    if (stored.dataType() != declared.dataType()
        || !(areScalars || stored.shape().equals(declared.shape()))) {
      throw new UsageException(
          UNFIT.with(
              file,
              "has " + shown(stored) + " where the program has " + name + ", " + shown(declared)));
    }
    return stored;
  }

  private static String shown(TensorType type) {
    return type.dataType().label() + type.shape();
  }
}
