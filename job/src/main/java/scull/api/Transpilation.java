package scull.api;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.job.Derivation;
import scull.job.Job;
import scull.job.Transpiler;
import scull.job.runtime.CustomPasses;
import scull.passes.RolePass;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.RuntimeKind;
import scull.plan.yaml.JobYaml;

/**
 * A model, with the settings and passes for its job. Each setter changes this object, and overrides
 * job.yaml as a flag does. The defaults are async mode, 2 servers and 1 trainer.
 */
public final class Transpilation {
  private final Source source;
  private final List<Diagnostic> notes;
  private final List<Consumer<JobSpec.Builder>> overrides = new ArrayList<>();
  private Supplier<JobSpec.Builder> config = JobSpec::builder;
  private CustomPasses modelPasses = CustomPasses.NONE;
  private CustomPasses rolePasses = CustomPasses.NONE;

  /**
   * @param notes what reading the model turned up
   */
  Transpilation(Source source, List<Diagnostic> notes) {
    this.source = source;
    this.notes = notes;
  }

  /**
   * Takes settings from a file, which {@link #transpile} reads.
   *
   * @param jobYaml a job.yaml
   * @return this
   */
  @CanIgnoreReturnValue
  public Transpilation config(Path jobYaml) {
    requireNonNull(jobYaml);
    config = () -> JobYaml.read(jobYaml);
    return this;
  }

  /**
   * Takes settings from text, in place of a file.
   *
   * @param yaml what a job.yaml would hold
   * @return this
   */
  @CanIgnoreReturnValue
  public Transpilation configText(String yaml) {
    requireNonNull(yaml);
    config = () -> JobYaml.parse(yaml, "job.yaml");
    return this;
  }

  /**
   * Sets how trainers keep in step.
   *
   * @param mode the mode
   * @return this
   */
  @CanIgnoreReturnValue
  public Transpilation mode(Mode mode) {
    requireNonNull(mode);
    return with(spec -> spec.mode(mode));
  }

  /**
   * Sets which of Paddle's runtimes the job is for.
   *
   * @param runtime the runtime
   * @return this
   */
  @CanIgnoreReturnValue
  public Transpilation runtime(RuntimeKind runtime) {
    requireNonNull(runtime);
    return with(spec -> spec.runtime(runtime));
  }

  /**
   * Sets the number of servers.
   *
   * @param count at least 1
   * @return this
   */
  @CanIgnoreReturnValue
  public Transpilation servers(int count) {
    return with(spec -> spec.servers(count));
  }

  /**
   * Sets the number of trainers.
   *
   * @param count at least 1
   * @return this
   */
  @CanIgnoreReturnValue
  public Transpilation trainers(int count) {
    return with(spec -> spec.trainers(count));
  }

  /**
   * States the order of the data's slots, which is never guessed.
   *
   * @param names the feeds, in that order
   * @return this
   */
  @CanIgnoreReturnValue
  public Transpilation feeds(String... names) {
    ImmutableList<String> order = ImmutableList.copyOf(names);
    return with(spec -> spec.feeds(order));
  }

  /**
   * Splits the program into a pipeline, by its device labels.
   *
   * @return this
   */
  @CanIgnoreReturnValue
  public Transpilation heter() {
    return with(spec -> spec.splitByDevice(false));
  }

  /**
   * Splits the program into a pipeline, and chooses the cuts by estimated cost.
   *
   * @return this
   */
  @CanIgnoreReturnValue
  public Transpilation autoPlace() {
    return with(spec -> spec.splitByDevice(true));
  }

  /**
   * Makes an error of an approximate verdict, and of a model pass that may change the model.
   *
   * @return this
   */
  @CanIgnoreReturnValue
  public Transpilation strict() {
    return with(spec -> spec.strict(true));
  }

  /**
   * Adds a pass that runs on the model, before planning. Its result is the job's input. Unless that
   * can be shown to train as the original does, the job gets the warning {@code
   * pass-changes-model}.
   *
   * @param pass sees one role, named {@code model}
   * @return this
   */
  @CanIgnoreReturnValue
  public Transpilation modelPass(RolePass pass) {
    modelPasses = modelPasses.then(pass);
    return this;
  }

  /**
   * Adds a pass that runs on each role, after Scull's own passes. It must keep the meaning: unless
   * the job can still be shown to train as its input does, {@link #transpile} fails with {@code
   * pass-breaks-job}.
   *
   * @param pass sees each trainer, stage or classic server
   * @return this
   */
  @CanIgnoreReturnValue
  public Transpilation rolePass(RolePass pass) {
    rolePasses = rolePasses.then(pass);
    return this;
  }

  /**
   * Plans, rewrites and checks. What a custom pass throws goes through to the caller.
   *
   * @return the job, not yet written
   * @throws ScullException with every diagnostic, if one is an error
   */
  public CheckedJob transpile() {
    JobSpec.Builder settings = config.get().environment(System.getenv());
    overrides.forEach(override -> override.accept(settings));
    Diagnostics diagnostics = new Diagnostics();
    notes.forEach(diagnostics::report);
    Derivation derived = Derivation.of(List.of(source), settings.build(), diagnostics);
    JobSpec spec = derived.spec();
    Source input =
        ModelPasses.apply(modelPasses, derived.sources().get(0), spec.strict(), diagnostics);
    Job job = Transpiler.transpile(List.of(input), spec, rolePasses, diagnostics);
    return new CheckedJob(job, diagnostics.all());
  }

  @CanIgnoreReturnValue
  Transpilation with(Consumer<JobSpec.Builder> override) {
    overrides.add(override);
    return this;
  }
}
