package scull.api;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import java.nio.file.Path;
import java.util.List;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.UsageException;
import scull.job.Sources;
import scull.job.input.UserProgram;
import scull.job.mend.Mending;
import scull.plan.model.Source;
import scull.serialization.program.ProgramFiles;
import scull.train.TrainingStep;
import scull.verify.step.Report;

/**
 * Where the library starts.
 *
 * <pre>{@code
 * CheckedJob job = Scull.model(Path.of("testdata/ctr")).mode(Mode.SYNC).trainers(2).transpile();
 * job.write(Path.of("out/ctr"));
 * }</pre>
 */
public final class Scull {
  private Scull() {}

  /**
   * Starts from a saved model.
   *
   * @param folder holds a main and a startup program in any format, and perhaps a model.json; or is
   *     the prefix of what {@code paddle.jit.save} wrote
   * @return a transpilation with the default settings
   * @throws UsageException if the folder cannot be read
   */
  public static Transpilation model(Path folder) {
    Diagnostics notes = new Diagnostics();
    return new Transpilation(Sources.read(folder, notes), notes.all());
  }

  /**
   * Starts from programs that were built, parsed or read.
   *
   * @param main one training step, with its gradient and optimizer ops
   * @param startup fills the variables that last
   * @return a transpilation with the default settings
   */
  public static Transpilation model(Program main, Program startup) {
    return new Transpilation(Source.of(requireNonNull(main), requireNonNull(startup)), List.of());
  }

  /**
   * Starts from a model that was built in Java. The job follows its optimizer's schedules.
   *
   * @param step what {@code minimize} or {@code derive} gave
   * @return a transpilation with the default settings
   */
  public static Transpilation model(TrainingStep step) {
    return model(step.main(), step.startup())
        .with(spec -> step.schedules().forEach(spec::schedule));
  }

  /**
   * Reads a program.
   *
   * @param file binary, protobuf text, Scull's text form or PIR, gzipped or not
   * @return the program, with nothing lost; a PIR program comes in the ops of Paddle 2.6
   * @throws UsageException if the file holds no program, or is beyond a limit
   */
  public static Program read(Path file) {
    return UserProgram.read(file, new Diagnostics()).program();
  }

  /**
   * Writes a program, whole or not at all.
   *
   * @param program any program
   * @param file ends in .pb, .pbtxt or .scull, and perhaps then in .gz
   * @throws UsageException if the file cannot be written
   */
  public static void write(Program program, Path file) {
    ProgramFiles.write(program, file);
  }

  /**
   * Checks a job folder as it is now, as {@code scull check} does.
   *
   * @param job a job folder
   * @return the notices and warnings of a job that passes
   * @throws UsageException if the folder holds no job
   * @throws ScullException if it cannot be shown to train as its input does
   */
  public static ImmutableList<Diagnostic> check(Path job) {
    Report report = Mending.check(job);
    if (!report.passes()) {
      throw new ScullException(report.diagnostics());
    }
    return report.diagnostics();
  }
}
