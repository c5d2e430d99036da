package scull.serialization.trainer;

import java.util.function.BiConsumer;
import scull.serialization.proto.TrainerProto.ProgramConfig;
import scull.serialization.proto.TrainerProto.TableParameter;
import scull.serialization.proto.TrainerProto.TrainerDesc;

/** Writes a worker's tables: the program config, the pull list and the declarations. */
final class TableEncoder {
  /** The C++ side needs the field, but reads the first config whatever its id. */
  private static final String PROGRAM_ID = "0";

  private TableEncoder() {}

  /**
   * @param finishSparse adds the fields of a sparse table that differ between workers
   */
  static void encode(
      Tables tables,
      TrainerDesc.Builder desc,
      BiConsumer<Tables.Sparse, TableParameter.Builder> finishSparse) {
    // Both are needed even without tables: the C++ side does not check that they are there.
    ProgramConfig.Builder config =
        desc.getDownpourParamBuilder().addProgramConfigBuilder().setProgramId(PROGRAM_ID);
    desc.getPullDenseParamBuilder().setDeviceNum(desc.getThreadNum());
    for (Tables.Dense table : tables.dense()) {
      config.addPullDenseTableId(table.id());
      if (!table.gradients().isEmpty()) {
        config.addPushDenseTableId(table.id());
      }
      desc.getPullDenseParamBuilder().addDenseTable(values(table));
    }
    if (tables instanceof Tables.Declared declared) {
      for (Tables.Dense table : declared.dense()) {
        desc.getDownpourParamBuilder()
            .addDenseTable(values(table).addAllDenseGradName(table.gradients()));
      }
      for (Tables.Sparse table : declared.sparse()) {
        config.addPullSparseTableId(table.id());
        if (!table.gradients().isEmpty()) {
          config.addPushSparseTableId(table.id());
        }
        finishSparse.accept(
            table,
            desc.getDownpourParamBuilder()
                .addSparseTableBuilder()
                .setTableId(table.id())
                .setFeaDim(table.rowWidth())
                .addAllSparseKeyName(table.keys())
                .addAllSparseValueName(table.values())
                .addAllSparseGradName(table.gradients()));
      }
    }
  }

  private static TableParameter.Builder values(Tables.Dense table) {
    return TableParameter.newBuilder().setTableId(table.id()).addAllDenseValueName(table.values());
  }
}
