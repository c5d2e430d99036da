package scull.job.serve;

import java.nio.file.Path;
import java.util.Set;
import scull.ir.Api;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;

/**
 * Where the files of an export go, and what they are called. No name of the model's becomes a path.
 */
@Api
public sealed interface Layout {
  Path folder();

  /**
   * The file of the main model's program if {@code part} is empty, and else that of a further one.
   */
  String program(String part);

  String parameters(String part);

  /** Any other file. */
  String file(String name);

  /** {@code PREFIX.pdmodel} and {@code PREFIX.pdiparams}. */
  record Prefixed(Path prefix) implements Layout {
    static final DiagnosticType NO_NAME =
        DiagnosticType.error(
            "bad-prefix",
            "%s names no file to add .pdmodel to",
            "give a folder and a name, as in -o serving/model");

    public Prefixed {
      if (prefix.getFileName() == null
          || Set.of("", ".", "..").contains(prefix.getFileName().toString())) {
        throw new UsageException(NO_NAME.with(prefix));
      }
    }

    @Override
    public Path folder() {
      return prefix.resolveSibling("");
    }

    @Override
    public String program(String part) {
      return stem(part) + SavedModels.PROGRAM_SUFFIX;
    }

    @Override
    public String parameters(String part) {
      return stem(part) + ".pdiparams";
    }

    @Override
    public String file(String name) {
      return stem(name);
    }

    private String stem(String part) {
      return prefix.getFileName() + (part.isEmpty() ? "" : "." + part);
    }
  }

  /** A folder with {@code __model__} and {@code __params__}, as Paddle 1 saved them. */
  record Legacy(Path folder) implements Layout {
    @Override
    public String program(String part) {
      return part + SavedModels.LEGACY_PROGRAM;
    }

    @Override
    public String parameters(String part) {
      return part + "__params__";
    }

    @Override
    public String file(String name) {
      return name;
    }
  }
}
