package scull.plan.spec;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Sets;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.train.Optimizer;
import scull.train.Schedule;

/**
 * Everything the user decides about a job, from job.yaml and flags.
 *
 * @param heter present if the program is to be split into a pipeline
 * @param threads training threads in each trainer
 * @param kSteps in geo mode, the steps between exchanges
 * @param maxLead in half-async mode, how many steps a trainer may be ahead of the slowest
 * @param feeds the order of the slots in the data; empty if it is not stated
 * @param optimizer makes a training program of one that has only forward ops
 * @param keep variables that pruning must keep
 * @param strict whether an approximate verdict is an error
 * @param columns by feed
 * @param metrics by name; empty to have them found
 * @param schedules by the name of the rate variable that each drives, or {@link #ONLY_RATE}
 * @param communicator only the flags that job.yaml sets; {@link CommunicatorFlags} adds the rest
 * @param worker empty for the mode's own
 * @param skipped the passes that are turned off
 * @param stated the counts that the user chose, as opposed to defaults
 * @param locations where each key was stated, such as {@code job.yaml:7} for the path {@code
 *     [tables, emb, width]}
 */
public record JobSpec(
    RuntimeKind runtime,
    ClassicSpec classic,
    Optional<HeterSpec> heter,
    Mode mode,
    int servers,
    int trainers,
    int threads,
    int kSteps,
    int maxLead,
    ImmutableList<String> feeds,
    Optional<String> loss,
    Optional<Optimizer> optimizer,
    ImmutableList<String> keep,
    boolean strict,
    boolean denseTablePerParameter,
    ImmutableMap<String, TableSpec> tables,
    ImmutableMap<String, ColumnSpec> columns,
    Optional<CsvSpec> csv,
    WarmStartSpec warmStart,
    Optional<ImmutableMap<String, MetricSpec>> metrics,
    ImmutableMap<String, Schedule> schedules,
    ImmutableMap<CommunicatorFlag, Integer> communicator,
    Optional<WorkerSpec> worker,
    ImmutableSet<Speedup> skipped,
    ImmutableSet<Count> stated,
    ImmutableMap<ImmutableList<String>, String> locations) {
  /** The key of a schedule that names no variable: it drives the program's only rate. */
  public static final String ONLY_RATE = "";

  public static Builder builder() {
    return new Builder();
  }

  public TableSpec table(String name) {
    return tables.getOrDefault(name, TableSpec.DEFAULTS);
  }

  public boolean runs(Speedup pass) {
    return !skipped.contains(pass);
  }

  /** These settings once the optimizer has become ops, and its rates have their names. */
  public JobSpec afterDeriving(ImmutableMap<String, Schedule> allSchedules) {
    return new JobSpec(
        runtime,
        classic,
        heter,
        mode,
        servers,
        trainers,
        threads,
        kSteps,
        maxLead,
        feeds,
        loss,
        Optional.empty(),
        keep,
        strict,
        denseTablePerParameter,
        tables,
        columns,
        csv,
        warmStart,
        metrics,
        allSchedules,
        communicator,
        worker,
        skipped,
        stated,
        locations);
  }

  /** The same job, without the passes that only make it faster. */
  public JobSpec unhurried() {
    return new JobSpec(
        runtime,
        classic,
        heter,
        mode,
        servers,
        trainers,
        threads,
        kSteps,
        maxLead,
        feeds,
        loss,
        optimizer,
        keep,
        strict,
        denseTablePerParameter,
        tables,
        columns,
        csv,
        warmStart,
        metrics,
        schedules,
        communicator,
        worker,
        ImmutableSet.copyOf(Speedup.values()),
        stated,
        locations);
  }

  /** Where a key of job.yaml was stated; empty if it was not. */
  public String location(String... path) {
    return locations.getOrDefault(ImmutableList.copyOf(path), "");
  }

  /** Starts from the defaults: async, 2 servers and 1 trainer. */
  public static final class Builder {
    private RuntimeKind runtime = RuntimeKind.TABLES;
    private ClassicSpec classic = ClassicSpec.DEFAULTS;
    private Optional<HeterSpec> heter = Optional.empty();
    private Mode mode = Mode.ASYNC;
    private int servers = 2;
    private int trainers = 1;
    private int threads = 1;
    private int kSteps = 100;
    private int maxLead = 3;
    private ImmutableList<String> feeds = ImmutableList.of();
    private Optional<String> loss = Optional.empty();
    private Optional<Optimizer> optimizer = Optional.empty();
    private ImmutableList<String> keep = ImmutableList.of();
    private boolean strict;
    private boolean denseTablePerParameter;
    private final Map<String, TableSpec> tables = new LinkedHashMap<>();
    private final Map<String, ColumnSpec> columns = new LinkedHashMap<>();
    private Optional<CsvSpec> csv = Optional.empty();
    private WarmStartSpec warmStart = WarmStartSpec.NONE;
    private Optional<ImmutableMap<String, MetricSpec>> metrics = Optional.empty();
    private final Map<String, Schedule> schedules = new LinkedHashMap<>();
    private final Map<ImmutableList<String>, String> locations = new LinkedHashMap<>();
    private final Map<CommunicatorFlag, Integer> communicator =
        new EnumMap<>(CommunicatorFlag.class);
    private Optional<WorkerSpec> worker = Optional.empty();
    private final Set<Speedup> skipped = EnumSet.noneOf(Speedup.class);
    private final Set<Count> stated = EnumSet.noneOf(Count.class);
    private ImmutableMap<String, String> environment = ImmutableMap.of();

    private Builder() {}

    public Builder runtime(RuntimeKind value) {
      runtime = value;
      return this;
    }

    public Builder classic(ClassicSpec value) {
      classic = value;
      return this;
    }

    public Builder heter(HeterSpec value) {
      heter = Optional.of(value);
      return this;
    }

    /** Asks for a pipeline, and keeps whatever settings it already has. */
    public Builder splitByDevice(boolean autoPlace) {
      HeterSpec stated = heter.orElse(HeterSpec.DEFAULTS);
      return heter(autoPlace ? stated.withAutoPlace() : stated);
    }

    public Builder mode(Mode value) {
      mode = value;
      return this;
    }

    public Builder servers(int value) {
      servers = value;
      stated.add(Count.SERVERS);
      return this;
    }

    public Builder trainers(int value) {
      trainers = value;
      stated.add(Count.TRAINERS);
      return this;
    }

    public Builder threads(int value) {
      threads = value;
      stated.add(Count.THREADS);
      return this;
    }

    public Builder kSteps(int value) {
      kSteps = value;
      stated.add(Count.K_STEPS);
      return this;
    }

    public Builder maxLead(int value) {
      maxLead = value;
      stated.add(Count.MAX_LEAD);
      return this;
    }

    public Builder feeds(List<String> value) {
      feeds = ImmutableList.copyOf(value);
      return this;
    }

    public Builder loss(String value) {
      loss = Optional.of(value);
      return this;
    }

    public Builder optimizer(Optimizer value) {
      optimizer = Optional.of(value);
      return this;
    }

    public Builder keep(List<String> value) {
      keep = ImmutableList.copyOf(value);
      return this;
    }

    public Builder strict(boolean value) {
      strict = value;
      return this;
    }

    public Builder denseTablePerParameter(boolean value) {
      denseTablePerParameter = value;
      return this;
    }

    public Builder table(String name, TableSpec value) {
      tables.put(name, value);
      return this;
    }

    public Builder column(String feed, ColumnSpec value) {
      columns.put(feed, value);
      return this;
    }

    public Builder csv(CsvSpec value) {
      csv = Optional.of(value);
      return this;
    }

    public Builder warmStart(WarmStartSpec value) {
      warmStart = value;
      return this;
    }

    public Builder metrics(Map<String, MetricSpec> value) {
      metrics = Optional.of(ImmutableMap.copyOf(value));
      return this;
    }

    public Builder schedule(String rate, Schedule value) {
      schedules.put(rate, value);
      return this;
    }

    public Builder communicator(CommunicatorFlag flag, int value) {
      communicator.put(flag, value);
      return this;
    }

    public Builder worker(WorkerSpec value) {
      worker = Optional.of(value);
      return this;
    }

    public Builder pass(Speedup pass, boolean isOn) {
      skipped.remove(pass);
      if (!isOn) {
        skipped.add(pass);
      }
      return this;
    }

    /** Lets CPU_NUM give the number of threads, unless {@link #threads} is called at any time. */
    public Builder environment(Map<String, String> value) {
      environment = ImmutableMap.copyOf(value);
      return this;
    }

    public Builder location(List<String> path, String value) {
      locations.put(ImmutableList.copyOf(path), value);
      return this;
    }

    public JobSpec build() {
      return new JobSpec(
          runtime,
          classic,
          heter,
          mode,
          servers,
          trainers,
          stated.contains(Count.THREADS)
              ? threads
              : Environment.threads(environment).orElse(threads),
          kSteps,
          maxLead,
          feeds,
          loss,
          optimizer,
          keep,
          strict,
          denseTablePerParameter,
          ImmutableMap.copyOf(tables),
          ImmutableMap.copyOf(columns),
          csv,
          warmStart,
          metrics,
          ImmutableMap.copyOf(schedules),
          ImmutableMap.copyOf(communicator),
          worker,
          Sets.immutableEnumSet(skipped),
          Sets.immutableEnumSet(stated),
          ImmutableMap.copyOf(locations));
    }
  }
}
