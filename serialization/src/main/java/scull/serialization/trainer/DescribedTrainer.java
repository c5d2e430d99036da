package scull.serialization.trainer;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Iterables;
import com.google.protobuf.TextFormat;
import java.util.List;
import java.util.Set;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.serialization.proto.TrainerProto;

/**
 * What a trainer.pbtxt says about the ops that run and the weights that are pulled.
 *
 * @param pulled by dense table, the variables that it is pulled into
 * @param replicas for a pipeline, the processes of each stage
 */
public record DescribedTrainer(
    int threads,
    ImmutableList<String> skippedOps,
    ImmutableMap<Long, List<String>> pulled,
    ImmutableList<Integer> replicas,
    int stage,
    int stages,
    int microbatches,
    String worker) {
  static final DiagnosticType MALFORMED =
      DiagnosticType.error(
          "malformed-trainer", "%s is not a trainer description: %s", "transpile the model again");

  /**
   * @throws ScullException if the text is no such description
   */
  public static DescribedTrainer parse(String text, String source) {
    TrainerProto.TrainerDesc.Builder desc = TrainerProto.TrainerDesc.newBuilder();
    try {
      TextFormat.merge(text, desc);
    } catch (TextFormat.ParseException e) {
      throw new ScullException(MALFORMED.with(source, String.valueOf(e.getMessage())));
    }
    Set<Long> triggered =
        desc.getDownpourParam().getProgramConfigList().stream()
            .flatMap(config -> config.getPullDenseTableIdList().stream())
            .map(Integer::longValue)
            .collect(toImmutableSet());
    ImmutableMap.Builder<Long, List<String>> pulled = ImmutableMap.builder();
    desc.getPullDenseParam().getDenseTableList().stream()
        .filter(table -> triggered.contains(table.getTableId()))
        .forEach(
            table -> pulled.put(table.getTableId(), List.copyOf(table.getDenseValueNameList())));
    TrainerProto.HeterSectionWorkerParameter section = desc.getHeterSectionParam();
    return new DescribedTrainer(
        desc.getThreadNum(),
        ImmutableList.copyOf(
            Iterables.concat(
                desc.getHogwildParam().getSkipOpsList(), desc.getDownpourParam().getSkipOpsList())),
        pulled.buildKeepingLast(),
        ImmutableList.copyOf(desc.getTrainersList()),
        section.getPipelineStage(),
        section.getNumPipelineStages(),
        section.getNumMicrobatches(),
        desc.getDeviceWorkerName());
  }
}
