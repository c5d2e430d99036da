package scull.job.input;

import com.google.common.collect.ImmutableList;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostics;
import scull.passes.serve.Signature;
import scull.pir.Imported;
import scull.serialization.program.ProgramFiles;

/**
 * A program that a user hands over. Unlike one in a job, it may be in PIR.
 *
 * @param pir what else importing it has found, if it was in PIR
 */
public record UserProgram(Program bare, Optional<Imported> pir) {
  public static final String PIR_SUFFIX = ".json";

  /** The file of a folder that has this name, with the extension of any format. */
  public static Optional<Path> find(Path folder, String name) {
    return ProgramFiles.find(folder, name)
        .or(
            () ->
                ImmutableList.of(PIR_SUFFIX, PIR_SUFFIX + ".gz").stream()
                    .map(suffix -> folder.resolve(name + suffix))
                    .filter(Files::exists)
                    .findFirst());
  }

  /**
   * @param notes receives the warnings of an import
   */
  public static UserProgram read(Path file, Diagnostics notes) {
    byte[] content = ProgramFiles.content(file);
    if (!Imported.isPir(content)) {
      return new UserProgram(ProgramFiles.fromBytes(content, file.toString()), Optional.empty());
    }
    Imported imported = Imported.read(content, file.toString());
    imported.warnings().forEach(notes::report);
    return new UserProgram(imported.program(), Optional.of(imported));
  }

  /** What an imported forward program gives. */
  public ImmutableList<String> results() {
    return pir.map(Imported::results).orElse(ImmutableList.of());
  }

  /** An imported forward program states its feeds and results in ops, as a saved one does. */
  public Program program() {
    return results().isEmpty()
        ? bare
        : new Signature(pir.orElseThrow().feeds(), results()).addTo(bare);
  }
}
