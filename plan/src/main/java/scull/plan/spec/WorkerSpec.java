package scull.plan.spec;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.Optional;

/** The user's choice among Paddle's device workers, the C++ loops that run a trainer's program. */
public sealed interface WorkerSpec {
  /** The spelling in job.yaml. */
  String label();

  /** The worker of a job that names none. */
  static WorkerSpec defaultFor(Mode mode) {
    return mode == Mode.GEO ? new Hogwild(Loop.DEFAULTS) : new DownpourLite(Loop.DEFAULTS);
  }

  /** A worker that runs the whole program on each thread. */
  sealed interface Looping extends WorkerSpec {
    Loop loop();
  }

  /**
   * The options of every worker that runs the whole program on each thread.
   *
   * @param infer whether to leave out every push to the servers
   * @param skipOps an op is left out if its type contains one of these
   * @param statVars counters that are summed over the threads after each pass
   */
  record Loop(boolean infer, ImmutableList<String> skipOps, ImmutableList<String> statVars) {
    public static final Loop DEFAULTS = new Loop(false, ImmutableList.of(), ImmutableList.of());
  }

  /**
   * A worker's place in a pipeline.
   *
   * @param stage counts from 0
   */
  record Pipeline(int microbatches, int stage, int stages) {}

  /** What becomes of the show and click columns that start a row. */
  enum Cvm {
    /** The program gets them, for its cvm op. */
    KEEP,
    /** The worker takes them off. */
    STRIP,
    /** The rows have none. */
    NONE
  }

  record Hogwild(Loop loop) implements Looping {
    @Override
    public String label() {
      return "hogwild";
    }
  }

  record DownpourLite(Loop loop) implements Looping {
    @Override
    public String label() {
      return "downpour-lite";
    }
  }

  /**
   * @param cvm empty to follow the program
   * @param conditionalPushes for each value of a batch's condition, the dense table that it updates
   */
  record DownpourSgd(Loop loop, Optional<Cvm> cvm, ImmutableMap<Integer, Integer> conditionalPushes)
      implements Looping {
    @Override
    public String label() {
      return "downpour-sgd";
    }
  }

  /**
   * @param cvm empty to follow the program
   * @param localTables sparse tables that are read from a copy on the trainer
   * @param asyncTables sparse tables that are pulled while earlier ops run
   */
  record DownpourSgdOpt(
      Loop loop,
      Optional<Cvm> cvm,
      ImmutableList<String> localTables,
      ImmutableList<String> asyncTables)
      implements Looping {
    @Override
    public String label() {
      return "downpour-sgd-opt";
    }
  }

  /**
   * @param interleaved 1F1B if true, F-then-B if false
   * @param device the index of the GPU
   */
  record Section(Pipeline pipeline, boolean interleaved, int firstCpuCore, int device)
      implements WorkerSpec {
    @Override
    public String label() {
      return "section";
    }
  }

  /**
   * @param stageTrainers the number of processes in each stage; empty for the job's number of
   *     trainers in every stage
   */
  record HeterSection(Pipeline pipeline, ImmutableList<Integer> stageTrainers)
      implements WorkerSpec {
    @Override
    public String label() {
      return "heter-section";
    }
  }
}
