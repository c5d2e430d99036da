package scull.serialization.trainer;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import java.util.Optional;
import scull.ir.Api;
import scull.ir.Program;

/** One of Paddle's six device workers, with its options. */
@Api
public sealed interface Worker {
  /** The worker's C++ class. */
  String className();

  /** The C++ class that starts this worker's threads. */
  default String trainerClassName() {
    return "DistMultiTrainer";
  }

  /**
   * The options of the workers that run the whole program on each thread.
   *
   * @param infer whether to leave out every push to the servers
   * @param skipOps an op is left out if its type contains one of these
   * @param statVars counters that each thread keeps apart, and that are summed after a pass
   */
  record Loop(boolean infer, ImmutableList<String> skipOps, ImmutableList<String> statVars) {
    /** What Hogwild and DownpourLite also skip when they infer. */
    public static final ImmutableList<String> INFERENCE_SKIPS =
        ImmutableList.of(
            "feed",
            "push_sparse",
            "push_sparse_v2",
            "push_dense",
            "distributed_push_sparse",
            "send");
  }

  /** What becomes of the show and click columns that start a row. */
  enum Cvm {
    /** The program gets them. */
    KEEP,
    /** The program gets the row without them. */
    STRIP,
    /** The rows have none. */
    NONE;

    /** How much narrower a row is in the program than on the servers. */
    public int hiddenColumns() {
      return this == STRIP ? 2 : 0;
    }
  }

  /**
   * One stage of a pipeline.
   *
   * @param index counts from 0
   */
  record Stage(Program program, int index, int stages, int microbatches) {}

  /** The order of a stage's forward and backward passes. */
  enum MicrobatchOrder {
    /** F-then-B: every forward pass, then every backward pass. */
    FORWARD_THEN_BACKWARD,
    /** 1F1B: once the pipeline is full, one of each in turn. */
    ONE_FORWARD_ONE_BACKWARD
  }

  /** Runs the ops and nothing else. With tables, dense weights are pulled before each pass. */
  record Hogwild(Loop loop, Optional<Tables> tables) implements Worker {
    @Override
    public String className() {
      return "HogwildWorker";
    }

    @Override
    public String trainerClassName() {
      return tables.isPresent() ? "DistMultiTrainer" : "MultiTrainer";
    }
  }

  /** Runs the ops, while another thread keeps pulling the dense weights. */
  record DownpourLite(Loop loop, Tables tables) implements Worker {
    @Override
    public String className() {
      return "DownpourLiteWorker";
    }
  }

  /**
   * Pulls rows before the ops and pushes gradients after them.
   *
   * @param conditionalPushes for each value of a batch's condition, the dense table that it updates
   */
  record DownpourSgd(
      Loop loop, Tables.Declared tables, Cvm cvm, ImmutableMap<Integer, Integer> conditionalPushes)
      implements Worker {
    @Override
    public String className() {
      return "DownpourWorker";
    }
  }

  /**
   * Like {@link DownpourSgd}, but groups the ops by loss, so that pulls overlap with them.
   *
   * @param localTables the ids of sparse tables that are read from a copy on the trainer
   * @param asyncTables the ids of sparse tables that are pulled while earlier ops run
   */
  record DownpourSgdOpt(
      Loop loop,
      Tables.Declared tables,
      Cvm cvm,
      ImmutableList<String> losses,
      ImmutableSet<Integer> localTables,
      ImmutableSet<Integer> asyncTables)
      implements Worker {
    @Override
    public String className() {
      return "DownpourWorkerOpt";
    }
  }

  /**
   * Runs one stage of a pipeline of GPUs.
   *
   * @param device the index of the GPU
   */
  record Section(Stage stage, MicrobatchOrder order, int firstCpuCore, int device)
      implements Worker {
    @Override
    public String className() {
      return "SectionWorker";
    }

    @Override
    public String trainerClassName() {
      return "PipelineTrainer";
    }
  }

  /**
   * Runs one stage of a pipeline of processes.
   *
   * @param stageTrainers the number of processes in each stage
   */
  record HeterSection(Stage stage, ImmutableList<Integer> stageTrainers) implements Worker {
    @Override
    public String className() {
      return "HeterSectionWorker";
    }

    @Override
    public String trainerClassName() {
      return "HeterPipelineTrainer";
    }
  }
}
