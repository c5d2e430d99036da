package scull.plan;

import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.Objects.requireNonNull;
import static scull.plan.Verdict.Difference.approximate;
import static scull.plan.Verdict.Difference.unsupported;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.SourceLine;
import scull.ir.diagnostic.Wording;
import scull.plan.facts.Deviation;
import scull.plan.model.Model;
import scull.plan.model.Parameter;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;

/** Groups dense parameters into tables. */
final class DenseLayout {
  /** A table travels as one message to each server, and Paddle counts its bytes in 31 bits. */
  private static final long MOST_VALUES = 500_000_000;

  /** Parameters share a table when the same programs send them and read them. */
  private record Kind(
      boolean summary, ImmutableSet<Integer> trainedBy, ImmutableSet<Integer> readBy) {}

  private DenseLayout() {}

  static ImmutableList<DenseTable> of(
      List<Model> models,
      Map<String, TensorType> parameters,
      int firstId,
      JobSpec spec,
      Findings findings) {
    ListMultimap<Kind, String> groups = MultimapBuilder.linkedHashKeys().arrayListValues().build();
    parameters.forEach(
        (name, type) -> {
          Kind kind =
              new Kind(
                  !programs(models, name, Parameter::isSummary).isEmpty(),
                  programs(models, name, Parameter::isTrained),
                  programs(models, name, parameter -> true));
          if (fitsTable(
              name,
              type,
              models.get(
                  (kind.trainedBy().isEmpty() ? kind.readBy() : kind.trainedBy())
                      .iterator()
                      .next()),
              kind,
              findings)) {
            // Sync and geo trainers accumulate the statistics themselves, and share them like
            // weights.
            boolean onServers =
                kind.summary() && (spec.mode() == Mode.ASYNC || spec.mode() == Mode.HALF_ASYNC);
            findings.because(
                name,
                onServers
                    ? "it is a statistic of data_norm, which the servers accumulate"
                    : "ops read all of it, so each trainer holds a copy");
            groups.put(new Kind(onServers, kind.trainedBy(), kind.readBy()), name);
          }
        });
    List<DenseTable> tables = new ArrayList<>();
    for (Kind kind : groups.keySet()) {
      List<String> members = new ArrayList<>();
      long size = 0;
      for (String name : groups.get(kind)) {
        long values = requireNonNull(parameters.get(name)).elements().orElseThrow();
        if (!members.isEmpty() && (spec.denseTablePerParameter() || size + values > MOST_VALUES)) {
          tables.add(table(firstId + tables.size(), kind, members, size));
          members.clear();
          size = 0;
        }
        members.add(name);
        size += values;
      }
      tables.add(table(firstId + tables.size(), kind, members, size));
    }
    return ImmutableList.copyOf(tables);
  }

  private static DenseTable table(int id, Kind kind, List<String> members, long size) {
    return new DenseTable(
        id, kind.summary(), ImmutableList.copyOf(members), size, kind.trainedBy(), kind.readBy());
  }

  private static ImmutableSet<Integer> programs(
      List<Model> models, String name, Predicate<Parameter> test) {
    return IntStream.range(0, models.size())
        .filter(
            index ->
                Optional.ofNullable(models.get(index).parameters().get(name))
                    .filter(test)
                    .isPresent())
        .boxed()
        .collect(toImmutableSet());
  }

  private static boolean fitsTable(
      String name, TensorType type, Model model, Kind kind, Findings findings) {
    Dataflow flow = model.flow();
    int op = (flow.writers(name).isEmpty() ? flow.readers(name) : flow.writers(name)).get(0);
    Supplier<String> at = () -> SourceLine.describe(op, flow.op(op));
    if (type.dataType() != DataType.FLOAT32) {
      if (!kind.trainedBy().isEmpty() || Dataflow.of(model.startup()).isDrawn(name)) {
        findings.add(
            name,
            unsupported(
                "it holds " + type.dataType().label() + ", and trainers can share only float32",
                at.get(),
                "build the parameter with dtype float32"));
      }
      return false;
    }
    if (type.elements().orElse(Long.MAX_VALUE) > MOST_VALUES) {
      findings.add(
          name,
          unsupported(
              "its shape "
                  + type.shape()
                  + " is unknown or too large for a dense table, which holds "
                  + Wording.bytes(MOST_VALUES * Float.BYTES),
              at.get(),
              "if it is an embedding, use it in sparse lookups only, so that it can go remote; otherwise split it"));
      return false;
    }
    if (kind.summary()) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.ACCUMULATED_STATISTICS),
              "data_norm's statistics are accumulated over all trainers' batches; on one machine the optimizer treats them as weights",
              "",
              "use batch_norm, or freeze the statistics"));
    }
    return type.elements().orElseThrow() > 0;
  }
}
