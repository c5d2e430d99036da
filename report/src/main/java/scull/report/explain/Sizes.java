package scull.report.explain;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import scull.heter.step.Estimates;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Admission;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.SourceLine;
import scull.ir.op.FedIds;
import scull.ir.op.Lookup;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.op.RpcOps;
import scull.ir.op.Slots;
import scull.plan.spec.HeterSpec;
import scull.report.explain.Explanation.Batch;
import scull.report.explain.Explanation.Holding;

/** A trainer's step beside the program that it came from, with the sizes of its values. */
final class Sizes {
  private final Dataflow flow;
  private final Map<String, Program> parts;
  private final Estimates estimates;
  private final Map<String, Double> sparseRows = new HashMap<>();
  private final ListMultimap<String, Lookup> lookups =
      MultimapBuilder.linkedHashKeys().arrayListValues().build();
  private final Map<String, Double> idsOfTable = new HashMap<>();
  private final Map<String, List<String>> joined = new HashMap<>();
  private final Map<String, Op> lookupOfIds = new HashMap<>();

  /**
   * @param parts the programs that run the step, by lane: its stages, or itself
   */
  Sizes(Program input, Program whole, Map<String, Program> parts, Batch batch) {
    Map<String, Var> vars = new LinkedHashMap<>();
    whole.root().vars().forEach(var -> vars.put(var.name(), var));
    parts
        .values()
        .forEach(
            part ->
                part.blocks()
                    .forEach(
                        block -> block.vars().forEach(var -> vars.putIfAbsent(var.name(), var))));
    Program step = whole.withRootVars(List.copyOf(vars.values()));
    this.parts = parts;
    this.flow = analysed(step);
    this.estimates = estimates(flow, batch);
    Estimates ofInput = estimates(analysed(input), batch);
    for (Lookup lookup : input.allOps().flatMap(op -> Lookup.forward(op).stream()).toList()) {
      lookups.put(lookup.table(), lookup);
      idsOfTable.merge(lookup.table(), ofInput.elements(lookup.ids()), Double::sum);
      lookupOfIds.putIfAbsent(lookup.ids(), lookup.op());
    }
    for (Op op : step.root().ops()) {
      countSparseRows(op);
      FedIds.ofJoin(op, Slots.OUT).ifPresent(list -> joined.put(list, RemoteOps.ids(op)));
    }
  }

  Dataflow flow() {
    return flow;
  }

  Map<String, Program> parts() {
    return parts;
  }

  /** The input's lookups, by table. */
  ListMultimap<String, Lookup> lookups() {
    return lookups;
  }

  /** How many ids a step looks up in a table. */
  double ids(String table) {
    return idsOfTable.getOrDefault(table, 0.0);
  }

  /** The ids of a pull or push. */
  double ids(Op op) {
    return lists(op).stream().mapToDouble(estimates::elements).sum();
  }

  /** Its lists of ids, with those that were joined taken apart again. */
  private List<String> lists(Op op) {
    return RemoteOps.ids(op).stream()
        .flatMap(list -> joined.getOrDefault(list, List.of(list)).stream())
        .toList();
  }

  /** Ids that were joined or reshaped no longer show their number, but the input's do. */
  double pulledIds(Op pull, String table) {
    return new Pull(pull)
        .ofLookups()
        .filter(served -> lists(served).size() != lookups.get(table).size())
        .map(this::ids)
        .orElseGet(() -> ids(table));
  }

  /** A sparse gradient has a row and an index for each id, not the shape that it declares. */
  double bytes(String name) {
    Double rows = sparseRows.get(name);
    return rows == null
        ? estimates.bytes(name)
        : rows * (estimates.bytes(name) / estimates.extent(name, 0) + Long.BYTES);
  }

  boolean isSparse(String name) {
    return sparseRows.containsKey(name);
  }

  /** A pull has no call stack, so it takes that of a lookup that it stands for. */
  Optional<String> source(Op op) {
    return op.type().equals(RemoteOps.PULL)
        ? lookupBehind(new Pull(op).ofLookups().orElse(op)).flatMap(SourceLine::of)
        : SourceLine.of(op);
  }

  private Optional<Op> lookupBehind(Op pull) {
    String table = Fusion.table(pull);
    return RemoteOps.ids(pull).stream()
        .findFirst()
        .map(lookupOfIds::get)
        .filter(lookup -> new Lookup(lookup).table().equals(table))
        .or(() -> lookups.get(table).stream().findFirst().map(Lookup::op));
  }

  /**
   * What a process that runs this step, or a stage of it, holds.
   *
   * @param remote the tables that are declared, but have no memory here
   * @param copies how many steps run at once
   */
  List<Holding> memory(Program program, Set<String> parameters, Set<String> remote, int copies) {
    Map<String, Var> vars = new LinkedHashMap<>();
    program
        .blocks()
        .forEach(block -> block.vars().forEach(var -> vars.putIfAbsent(var.name(), var)));
    List<String> weights = new ArrayList<>();
    List<String> state = new ArrayList<>();
    double weightBytes = 0;
    double stateBytes = 0;
    double temporaryBytes = 0;
    for (Var var : vars.values()) {
      String name = var.name();
      if (remote.contains(name) || var.tensor().isEmpty()) {
        continue;
      }
      // Each microbatch of a stage works on temporaries of its own, which its weights are too.
      double bytes =
          !var.persistable()
              ? bytes(name) * copies
              : isSparse(name) ? bytes(name) : (double) var.tensor().get().bytes().orElse(0);
      if (parameters.contains(name)) {
        weights.add(name);
        weightBytes += bytes;
      } else if (var.persistable()) {
        state.add(name);
        stateBytes += bytes;
      } else {
        temporaryBytes += bytes;
      }
    }
    return Stream.of(
            new Holding("parameters", weights, weightBytes),
            new Holding("optimizer and other state", state, stateBytes),
            new Holding("activations and gradients", List.of(), temporaryBytes))
        .filter(holding -> holding.bytes() > 0)
        .toList();
  }

  private void countSparseRows(Op op) {
    double rows =
        Lookup.gradient(op)
            .map(lookup -> estimates.elements(lookup.ids()))
            .orElseGet(
                () ->
                    op.inputNames().stream()
                        .mapToDouble(name -> sparseRows.getOrDefault(name, 0.0))
                        .sum());
    List<Long> heights =
        op.type().equals(RpcOps.SPLIT_SPARSE) ? op.integers("height_sections") : List.of();
    double height = heights.stream().mapToDouble(Long::doubleValue).sum();
    List<String> outputs = op.outputNames();
    for (int i = 0; i < outputs.size(); i++) {
      if (rows > 0
          && flow.var(outputs.get(i))
              .filter(var -> var.isSparse() && !var.is(Var.Flag.PARAMETER))
              .isPresent()) {
        sparseRows.put(
            outputs.get(i),
            i < heights.size() ? rows * heights.get(i).doubleValue() / height : rows);
      }
    }
  }

  private static Estimates estimates(Dataflow flow, Batch batch) {
    HeterSpec.Costs defaults = HeterSpec.Costs.DEFAULTS;
    return new Estimates(
        flow,
        new HeterSpec.Costs(
            defaults.gflops(),
            defaults.gigabytesPerSecond(),
            batch.size(),
            batch.sequenceLength()));
  }

  private static Dataflow analysed(Program program) {
    Diagnostics found = new Diagnostics();
    Admission.check(program).forEach(found::report);
    found.throwIfErrors();
    return Dataflow.of(program);
  }
}
