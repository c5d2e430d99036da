package scull.plan.yaml;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Optional;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.encoding.Unicode;
import scull.ir.limit.Limit;
import scull.plan.spec.CommunicatorFlag;
import scull.plan.spec.Count;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Speedup;
import scull.plan.spec.WarmStartSpec;

/**
 * Reads job.yaml into a builder, on which flags can then override it. Names of variables and tables
 * are not checked here, since that takes the program.
 */
public final class JobYaml {
  private static final DiagnosticType UNREADABLE =
      DiagnosticType.error("unreadable-config", "cannot read %s: %s", "%3$s");

  private JobYaml() {}

  /**
   * @throws UsageException if the file cannot be read, or is not YAML
   * @throws scull.ir.diagnostic.ScullException with every faulty setting
   */
  public static JobSpec.Builder read(Path file) {
    return parse(text(file), String.valueOf(file.getFileName()));
  }

  /** Like {@link #read}. Locations start with {@code sourceName}. */
  public static JobSpec.Builder parse(String text, String sourceName) {
    JobSpec.Builder job = JobSpec.builder();
    FileNotes notes = new FileNotes(sourceName);
    YamlSyntax.compose(text, sourceName)
        .map(
            root ->
                new Setting(ImmutableList.of(), YamlSyntax.line(root.getStartMark()), root, notes))
        .flatMap(Mapping::of)
        .ifPresent(keys -> readJob(keys, job));
    notes.finish(job);
    return job;
  }

  private static void readJob(Mapping keys, JobSpec.Builder job) {
    keys.get("version").ifPresent(version -> version.integer(1, 1));
    ClassicKeys.read(keys, job);
    ModeKeys.read(keys, job);
    keys.get("heter").ifPresent(heter -> HeterKeys.read(heter, job));
    count(keys, Count.SERVERS).ifPresent(job::servers);
    count(keys, Count.TRAINERS).ifPresent(job::trainers);
    count(keys, Count.THREADS).ifPresent(job::threads);
    count(keys, Count.MAX_LEAD).ifPresent(job::maxLead);
    keys.get("feeds").flatMap(Setting::names).ifPresent(job::feeds);
    keys.get("loss").flatMap(Setting::text).ifPresent(job::loss);
    keys.get("optimizer").flatMap(OptimizerKeys::read).ifPresent(job::optimizer);
    keys.get("keep").flatMap(Setting::names).ifPresent(job::keep);
    keys.get("strict").flatMap(Setting::bool).ifPresent(job::strict);
    keys.get("dense_tables")
        .flatMap(layout -> layout.choice(ImmutableMap.of("merged", false, "per-parameter", true)))
        .ifPresent(job::denseTablePerParameter);
    TableKeys.read(keys, job);
    ColumnKeys.read(keys, job);
    keys.get("warm_start").flatMap(it -> it.mapping(JobYaml::warmStart)).ifPresent(job::warmStart);
    MetricKeys.read(keys, job);
    ScheduleKeys.read(keys, job);
    keys.get("communicator").flatMap(Mapping::of).ifPresent(flags -> readCommunicator(flags, job));
    keys.get("worker").flatMap(WorkerKeys::read).ifPresent(job::worker);
    keys.get("passes").flatMap(Mapping::of).ifPresent(passes -> readPasses(passes, job));
    keys.reportUnknownKeys();
  }

  private static Optional<WarmStartSpec> warmStart(Mapping keys) {
    ImmutableMap.Builder<String, String> renames = ImmutableMap.builder();
    for (Setting old : keys.get("rename").map(Setting::entries).orElse(ImmutableList.of())) {
      old.text().ifPresent(name -> renames.put(old.key(), name));
    }
    return Optional.of(
        new WarmStartSpec(
            renames.buildOrThrow(),
            keys.get("fresh").flatMap(Setting::names).orElse(ImmutableList.of())));
  }

  private static void readPasses(Mapping keys, JobSpec.Builder job) {
    for (Speedup pass : Speedup.values()) {
      keys.get(pass.label()).flatMap(Setting::bool).ifPresent(isOn -> job.pass(pass, isOn));
    }
    keys.reportUnknownKeys();
  }

  private static Optional<Integer> count(Mapping keys, Count count) {
    return keys.integer(count.key(), 1, count.limit());
  }

  private static void readCommunicator(Mapping keys, JobSpec.Builder job) {
    for (CommunicatorFlag flag : CommunicatorFlag.values()) {
      Optional<Setting> setting = keys.get(flag.shortKey(), flag.key());
      setting.ifPresent(stated -> stated.locateAs("communicator", flag.key()));
      setting
          .flatMap(
              stated ->
                  flag.isSwitch()
                      ? stated.bool().map(on -> on ? 1 : 0)
                      : stated.integer(flag.least(), flag.most()))
          .ifPresent(value -> job.communicator(flag, value));
    }
    keys.reportUnknownKeys();
  }

  private static String text(Path file) {
    try (InputStream bytes = Files.newInputStream(file)) {
      byte[] content = bytes.readNBytes(Math.toIntExact(Limit.CONFIG_BYTES.most() + 1));
      Limit.CONFIG_BYTES.require(content.length, file);
      return Unicode.decode(content, file);
    } catch (NoSuchFileException e) {
      throw new UsageException(UNREADABLE.with(file, "there is no such file", "check the path"));
    } catch (AccessDeniedException e) {
      throw new UsageException(UNREADABLE.with(file, "permission denied", "make it readable"));
    } catch (IOException e) {
      throw new UsageException(
          UNREADABLE.with(file, String.valueOf(e.getMessage()), "name a YAML file"));
    }
  }
}
