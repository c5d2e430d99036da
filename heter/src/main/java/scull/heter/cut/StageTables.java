package scull.heter.cut;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import scull.heter.step.LinkOps;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;
import scull.passes.Role;
import scull.plan.DenseTable;
import scull.plan.ProgramPlan;
import scull.plan.model.Model;

/**
 * The dense tables of a pipeline. The planner's tables are split, so that one stage sends to each,
 * and no stage pulls a weight that it does not use.
 */
public final class StageTables {
  private static final int NOBODY = -1;

  private record Use(int owner, ImmutableSet<Integer> readers) {}

  private final ProgramPlan plan;
  private final List<Dataflow> stages;
  private final Map<DenseTable, Use> tables =
      new TreeMap<>(Comparator.comparingInt(DenseTable::id));

  /**
   * @param stages as the pass transfer leaves them
   */
  public StageTables(ProgramPlan plan, List<Role> stages) {
    this.plan = plan;
    this.stages = stages.stream().map(role -> Dataflow.of(role.main())).toList();
    int nextId = plan.sparse().size() + plan.dense().size();
    for (DenseTable table : plan.dense()) {
      ListMultimap<Use, String> parts = MultimapBuilder.linkedHashKeys().arrayListValues().build();
      if (table.summary()) {
        // Its send op is already written, for the whole table.
        parts.putAll(useOfSummary(table), table.parameters());
      } else {
        table.parameters().forEach(name -> parts.put(useOf(name), name));
      }
      boolean isFirst = true;
      for (Use use : parts.keySet()) {
        List<String> names = parts.get(use);
        long size =
            names.stream()
                .mapToLong(
                    name -> plan.model().flow().tensor(name).orElseThrow().elements().orElseThrow())
                .sum();
        tables.put(
            new DenseTable(
                isFirst ? table.id() : nextId++,
                table.summary(),
                ImmutableList.copyOf(names),
                size,
                use.owner() == NOBODY ? ImmutableSet.of() : table.trainedBy(),
                table.readBy()),
            use);
        isFirst = false;
      }
    }
  }

  private Use useOf(String name) {
    return new Use(
        where(flow -> flow.writers(name).stream().anyMatch(op -> Optimizer.isUpdate(flow.op(op))))
            .stream()
            .findFirst()
            .orElse(NOBODY),
        where(flow -> flow.var(name).isPresent()));
  }

  private Use useOfSummary(DenseTable table) {
    return new Use(
        where(
                flow ->
                    flow.program()
                        .allOps()
                        .anyMatch(
                            op ->
                                op.type().equals(RemoteOps.SEND)
                                    && RemoteOps.tableId(op) == table.id()))
            .stream()
            .findFirst()
            .orElse(NOBODY),
        where(flow -> table.parameters().stream().anyMatch(name -> flow.var(name).isPresent())));
  }

  private ImmutableSet<Integer> where(Predicate<Dataflow> test) {
    return IntStream.range(0, stages.size())
        .filter(stage -> test.test(stages.get(stage)))
        .boxed()
        .collect(toImmutableSet());
  }

  /** The plan of the whole program, with the split tables. */
  public ProgramPlan whole() {
    return with(plan.model(), ImmutableList.copyOf(tables.keySet()));
  }

  /** The plan as one stage sees it: only its tables, and the loss only if it computes that. */
  public ProgramPlan ofStage(int stage) {
    ImmutableList.Builder<DenseTable> own = ImmutableList.builder();
    tables.forEach(
        (table, use) -> {
          if (use.owner() == stage) {
            own.add(table);
          } else if (use.readers().contains(stage)) {
            own.add(
                new DenseTable(
                    table.id(),
                    table.summary(),
                    table.parameters(),
                    table.size(),
                    ImmutableSet.of(),
                    table.readBy()));
          }
        });
    Model model = plan.model();
    Dataflow flow = stages.get(stage);
    Optional<String> loss =
        model
            .loss()
            .filter(
                name ->
                    flow.writers(name).stream()
                        .anyMatch(op -> !flow.op(op).type().equals(LinkOps.RECEIVE)));
    return with(
        new Model(
            model.source(),
            model.main(),
            loss,
            model.feeds(),
            model.feedsAreOrdered(),
            model.parameters(),
            model.embeddings(),
            model.kept(),
            model.state()),
        own.build());
  }

  private ProgramPlan with(Model model, ImmutableList<DenseTable> dense) {
    return new ProgramPlan(
        plan.index(),
        model,
        plan.spec(),
        plan.names(),
        plan.sparse(),
        dense,
        plan.pushes(),
        plan.schedules(),
        plan.batchUse());
  }
}
