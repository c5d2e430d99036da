package scull.serialization.tables;

import static java.util.stream.Collectors.joining;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import scull.serialization.checkpoint.RowLayout;
import scull.serialization.program.ProtobufTextPrinter;
import scull.serialization.proto.TablesProto;
import scull.serialization.proto.TablesProto.Accessor;
import scull.serialization.proto.TablesProto.Common;
import scull.serialization.proto.TablesProto.Rule;
import scull.serialization.proto.TablesProto.Table;
import scull.serialization.proto.TablesProto.TableList;

/**
 * The description from which every server and client of a job sets itself up.
 *
 * @param flags Paddle's C++ flags, without the leading dash
 */
public record TablesDescription(
    int servers, ImmutableMap<String, String> flags, ImmutableList<ServerTable> tables) {

  /** The protobuf text that Paddle reads. */
  public String text() {
    TableList.Builder onServers =
        TableList.newBuilder()
            .setServiceParam(
                TablesProto.Service.newBuilder()
                    .setServerClass("BrpcPsServer")
                    .setClientClass("BrpcPsClient")
                    .setServiceClass("BrpcPsService"));
    tables.forEach(table -> onServers.addDownpourTableParam(encode(table).setTableId(table.id())));
    return ProtobufTextPrinter.print(
        TablesProto.PSParameter.newBuilder()
            .setInitGflags(
                flags.entrySet().stream()
                    .map(flag -> "-" + flag.getKey() + "=" + flag.getValue())
                    .collect(joining(" ")))
            // Paddle 3.0.0's clients crash without one table here. They do not read it.
            .setWorkerParam(
                TablesProto.Clients.newBuilder()
                    .setDownpourWorkerParam(
                        TableList.newBuilder().addDownpourTableParam(Table.getDefaultInstance())))
            .setServerParam(TablesProto.Servers.newBuilder().setDownpourServerParam(onServers)));
  }

  private Table.Builder encode(ServerTable table) {
    if (table instanceof ServerTable.Sparse sparse) {
      return sparse(sparse);
    }
    if (table instanceof ServerTable.Dense dense) {
      return dense(dense);
    }
    ServerTable.Geo geo = (ServerTable.Geo) table;
    // With any other number of shards, live lookups miss some keys.
    return Table.newBuilder()
        .setTableClass(PaddleClasses.GEO_TABLE)
        .setType(Table.Type.PS_SPARSE_TABLE)
        .setShardNum(servers)
        .setAccessor(
            Accessor.newBuilder()
                .setAccessorClass(PaddleClasses.MERGING_ACCESSOR)
                .setFeaDim((int) geo.rows())
                .setEmbedxDim(geo.width()))
        .setCommon(
            Common.newBuilder()
                .setTableName(geo.name())
                .addDims(geo.width())
                .setTrainerNum(geo.trainers())
                .setTableNum((int) geo.rows())
                .setTableDim(geo.width()));
  }

  private Table.Builder dense(ServerTable.Dense table) {
    Common.Builder common =
        Common.newBuilder()
            .setName(table.summary() ? "summary" : "sum")
            .setTableName(table.name())
            .addParams("Param")
            .addDims(Math.toIntExact(table.size() / servers + 1))
            .addInitializers("fill_constant&0");
    // Without embedx_dim: 1, Paddle silently corrupts the weights.
    return Table.newBuilder()
        .setTableClass(PaddleClasses.DENSE_TABLE)
        .setType(Table.Type.PS_DENSE_TABLE)
        .setCompressInSave(false)
        .setCommon(common)
        .setAccessor(
            Accessor.newBuilder()
                .setAccessorClass(PaddleClasses.MERGING_ACCESSOR)
                .setFeaDim(Math.toIntExact(table.size()))
                .setEmbedxDim(1));
  }

  /** Paddle keeps a row's first weight ("embed") apart from the others ("embedx"). */
  private static Table.Builder sparse(ServerTable.Sparse table) {
    int others = table.width() - RowLayout.leadingColumns(table.countsShows());
    Rule rule = rule(table.rule(), table.initialRange());
    ServerTable.Scoring scoring = table.scoring();
    return Table.newBuilder()
        .setTableClass(PaddleClasses.SPARSE_TABLE)
        .setType(Table.Type.PS_SPARSE_TABLE)
        .setShardNum(table.shards())
        .setCompressInSave(false)
        .setCommon(Common.newBuilder().setTableName(table.name()).setTableDim(table.width()))
        .setAccessor(
            Accessor.newBuilder()
                .setAccessorClass(
                    table.countsShows()
                        ? PaddleClasses.COUNTING_ACCESSOR
                        : PaddleClasses.PLAIN_ACCESSOR)
                .setFeaDim(others + 3)
                .setEmbedxDim(others)
                .setEmbedxThreshold(table.embedxThreshold())
                .setEmbedSgdParam(rule)
                .setEmbedxSgdParam(rule)
                .setCtrAccessorParam(
                    TablesProto.Scoring.newBuilder()
                        .setNonclkCoeff((float) scoring.unclicked())
                        .setClickCoeff((float) scoring.clicked())
                        .setShowClickDecayRate((float) scoring.decay())
                        .setDeleteThreshold((float) scoring.dropBelow())
                        .setDeleteAfterUnseenDays((float) scoring.dropAfterUnseen())));
  }

  private static Rule rule(ServerTable.RowRule rule, double initialRange) {
    Rule.Builder encoded = Rule.newBuilder();
    if (rule instanceof ServerTable.RowRule.Adam adam) {
      encoded
          .setName(PaddleClasses.ADAM_RULE)
          .setAdam(
              Rule.Adam.newBuilder()
                  .setLearningRate(adam.rate())
                  .setInitialRange(initialRange)
                  .setBeta1DecayRate(adam.beta1())
                  .setBeta2DecayRate(adam.beta2())
                  .setAdaEpsilon(adam.epsilon()));
    } else if (rule instanceof ServerTable.RowRule.Adagrad adagrad) {
      encoded
          .setName(PaddleClasses.ADAGRAD_RULE)
          .setAdagrad(
              Rule.Adagrad.newBuilder()
                  .setLearningRate(adagrad.rate())
                  .setInitialRange(initialRange)
                  .setInitialG2Sum(adagrad.initialSquares()));
    } else {
      encoded
          .setName(PaddleClasses.SGD_RULE)
          .setNaive(
              Rule.Naive.newBuilder()
                  .setLearningRate(((ServerTable.RowRule.Sgd) rule).rate())
                  .setInitialRange(initialRange));
    }
    return encoded.build();
  }
}
