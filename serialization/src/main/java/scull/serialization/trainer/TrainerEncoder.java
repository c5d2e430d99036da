package scull.serialization.trainer;

import com.google.common.collect.ImmutableList;
import com.google.protobuf.InvalidProtocolBufferException;
import scull.serialization.program.ProgramFiles;
import scull.serialization.proto.FrameworkProto.ProgramDesc;
import scull.serialization.proto.TrainerProto.ProgramConfig;
import scull.serialization.proto.TrainerProto.SectionConfig;
import scull.serialization.proto.TrainerProto.TableParameter;
import scull.serialization.proto.TrainerProto.TrainerDesc;
import scull.serialization.trainer.Worker.Cvm;
import scull.serialization.trainer.Worker.Loop;
import scull.serialization.trainer.Worker.MicrobatchOrder;
import scull.serialization.trainer.Worker.Stage;

/** Fills a TrainerDesc with the fields that Paddle's Python sets for the same worker. */
final class TrainerEncoder {
  private static final String CLICK_LABEL = "click";

  /** Paddle lists these a second time for a worker that has tables. */
  private static final ImmutableList<String> TABLE_PUSHES =
      ImmutableList.of("push_sparse", "push_sparse_v2", "push_dense");

  private TrainerEncoder() {}

  static TrainerDesc encode(TrainerDescription description) {
    Worker worker = description.worker();
    TrainerDesc.Builder desc =
        TrainerDesc.newBuilder()
            .setClassName(worker.trainerClassName())
            .setDeviceWorkerName(worker.className())
            .setThreadNum(description.threads());
    if (worker instanceof Worker.Hogwild hogwild) {
      hogwild(hogwild, desc);
    } else if (worker instanceof Worker.DownpourLite lite) {
      downpourLite(lite, desc);
    } else if (worker instanceof Worker.DownpourSgd sgd) {
      downpourSgd(sgd, desc);
    } else if (worker instanceof Worker.DownpourSgdOpt opt) {
      downpourSgdOpt(opt, desc);
    } else if (worker instanceof Worker.Section section) {
      section(section, desc);
    } else {
      heterSection((Worker.HeterSection) worker, desc);
    }
    return desc.build();
  }

  private static void hogwild(Worker.Hogwild worker, TrainerDesc.Builder desc) {
    for (String type : skipped(worker.loop(), worker.tables().isPresent())) {
      desc.getHogwildParamBuilder().addSkipOps(type);
    }
    // The worker reads the first list to keep the counters apart; the trainer, the second to sum.
    for (String name : worker.loop().statVars()) {
      desc.getHogwildParamBuilder().addStatVarNames(name);
      desc.getDownpourParamBuilder().addStatVarNames(name);
    }
    worker
        .tables()
        .ifPresent(tables -> TableEncoder.encode(tables, desc, (table, entry) -> leftToOps(entry)));
  }

  private static void downpourLite(Worker.DownpourLite worker, TrainerDesc.Builder desc) {
    TableEncoder.encode(worker.tables(), desc, (table, entry) -> leftToOps(entry));
    desc.getDownpourParamBuilder()
        .addAllSkipOps(skipped(worker.loop(), true))
        .addAllStatVarNames(worker.loop().statVars());
  }

  private static void downpourSgd(Worker.DownpourSgd worker, TrainerDesc.Builder desc) {
    downpourLoop(worker.loop(), worker.cvm(), desc);
    TableEncoder.encode(
        worker.tables(), desc, (table, entry) -> pulledByWorker(entry, worker.cvm()));
    ProgramConfig.Builder config = desc.getDownpourParamBuilder().getProgramConfigBuilder(0);
    worker
        .conditionalPushes()
        .forEach(
            (condition, table) ->
                config.addPartialPushdenseCondtableMapBuilder().setKey(condition).setValue(table));
  }

  private static void downpourSgdOpt(Worker.DownpourSgdOpt worker, TrainerDesc.Builder desc) {
    downpourLoop(worker.loop(), worker.cvm(), desc);
    desc.addAllLossNames(worker.losses());
    TableEncoder.encode(
        worker.tables(),
        desc,
        (table, entry) -> {
          pulledByWorker(entry, worker.cvm());
          if (worker.localTables().contains(table.id())) {
            entry.setIsLocal(true);
          }
          if (worker.asyncTables().contains(table.id())) {
            entry.setIsAsync(true);
          }
        });
  }

  private static void section(Worker.Section worker, TrainerDesc.Builder desc) {
    Stage stage = worker.stage();
    desc.getSectionParamBuilder()
        .setSectionConfig(
            config(stage).setPlace(SectionConfig.Place.CUDAPlace).setPlaceId(worker.device()))
        .setPipelineStage(stage.index())
        .setNumPipelineStages(stage.stages())
        .setNumMicrobatches(stage.microbatches())
        .setStartCpuCoreId(worker.firstCpuCore())
        .setScheduleMode(worker.order() == MicrobatchOrder.FORWARD_THEN_BACKWARD ? 0 : 1);
  }

  private static void heterSection(Worker.HeterSection worker, TrainerDesc.Builder desc) {
    Stage stage = worker.stage();
    desc.addAllTrainers(worker.stageTrainers())
        .getHeterSectionParamBuilder()
        .setSectionConfig(config(stage))
        .setPipelineStage(stage.index())
        .setNumPipelineStages(stage.stages())
        .setNumMicrobatches(stage.microbatches());
  }

  private static ImmutableList<String> skipped(Loop loop, boolean hasTables) {
    return ImmutableList.<String>builder()
        .addAll(loop.infer() ? Loop.INFERENCE_SKIPS : ImmutableList.of())
        .addAll(loop.skipOps())
        .addAll(loop.infer() && hasTables ? TABLE_PUSHES : ImmutableList.of())
        .build();
  }

  private static void downpourLoop(Loop loop, Cvm cvm, TrainerDesc.Builder desc) {
    desc.setUseCvm(cvm == Cvm.KEEP).setNoCvm(cvm == Cvm.NONE);
    desc.getDownpourParamBuilder()
        .addAllSkipOps(loop.skipOps())
        .addAllStatVarNames(loop.statVars());
    if (loop.infer()) {
      desc.getDownpourParamBuilder().setPushSparse(false).setPushDense(false);
    }
  }

  private static void leftToOps(TableParameter.Builder entry) {
    entry.setEmbDim(-1).setLabelVarName("");
  }

  private static void pulledByWorker(TableParameter.Builder entry, Cvm cvm) {
    entry.setEmbDim(entry.getFeaDim() - cvm.hiddenColumns()).setLabelVarName(CLICK_LABEL);
  }

  private static SectionConfig.Builder config(Stage stage) {
    try {
      return SectionConfig.newBuilder()
          .setProgramDesc(ProgramDesc.parseFrom(ProgramFiles.toBytes(stage.program())));
    } catch (InvalidProtocolBufferException e) {
      throw new IllegalStateException("a program's own bytes do not parse", e);
    }
  }
}
