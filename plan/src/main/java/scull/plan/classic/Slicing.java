package scull.plan.classic;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Streams;
import java.util.Optional;
import java.util.stream.Stream;
import scull.ir.TensorType;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Wording;
import scull.ir.op.OpTraits;

/** Cuts updates into runs of rows, where that leaves their results as they are. */
record Slicing(Dataflow flow, int servers, int minBlockSize, String blockSuffix) {

  /** The slices are all on server 0, until they are dispatched. */
  Placement cut(Update update) {
    Optional<String> obstacle = obstacle(update);
    if (obstacle.isPresent()) {
      return whole(update, obstacle.get());
    }
    TensorType type = flow.tensor(update.parameters().get(0)).orElseThrow();
    long rows = type.shape().get(0);
    long width = type.elements().orElseThrow() / rows;
    long count = Math.min(servers, rows / ((minBlockSize + width - 1) / width));
    if (count < 2) {
      return whole(update, servers == 1 ? "there is one server" : "it is smaller than two blocks");
    }
    ImmutableList.Builder<Slice> slices = ImmutableList.builder();
    long first = 0;
    for (int block = 0; block < count; block++) {
      long height = rows / count + (block < rows % count ? 1 : 0);
      slices.add(new Slice(0, blockSuffix + block, first, height));
      first += height;
    }
    return new Placement(
        update,
        slices.build(),
        update.own().stream().filter(name -> hasRowsOf(type, name)).collect(toImmutableSet()),
        Optional.empty());
  }

  private Optional<String> obstacle(Update update) {
    if (update.parameters().size() != 1) {
      return Optional.of(
          "its update involves " + Wording.count(update.parameters().size(), "parameter"));
    }
    TensorType type = flow.tensor(update.parameters().get(0)).orElseThrow();
    if (type.rank() < 2 || type.elements().orElse(0) == 0) {
      return Optional.of("it has no rows");
    }
    if (update.tellsZeroFromAbsent(flow)
        && update.ops().size() > 1
        && update.gradients().stream().anyMatch(this::isSparse)) {
      return Optional.of("the ops before its optimizer cannot take a slice that the batch misses");
    }
    Stream<String> misfits =
        Streams.concat(
            update.gradients().stream().filter(name -> !hasRowsOf(type, name)),
            update.own().stream().filter(name -> !hasRowsOf(type, name) && !isScalar(name)),
            update.shared().stream().filter(name -> !isScalar(name)));
    return update.ops().stream()
        .filter(op -> !OpTraits.has(op, OpTraits.Trait.ELEMENT_WISE))
        .findFirst()
        .map(op -> op.type() + " needs all of it")
        .or(() -> misfits.findFirst().map(name -> "its update needs all of \"" + name + "\""));
  }

  private boolean hasRowsOf(TensorType parameter, String name) {
    return flow.tensor(name)
        .filter(
            type -> type.shape().equals(parameter.shape()) || (isSparse(name) && type.rank() == 2))
        .isPresent();
  }

  private boolean isSparse(String name) {
    return flow.var(name).orElseThrow().isSparse();
  }

  private boolean isScalar(String name) {
    return flow.tensor(name).filter(type -> type.elements().orElse(0) == 1).isPresent();
  }

  private static Placement whole(Update update, String why) {
    return new Placement(
        update, ImmutableList.of(new Slice(0, "", 0, 0)), ImmutableSet.of(), Optional.of(why));
  }
}
