package scull.job.heter;

import static scull.job.json.Json.object;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Iterables;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import scull.heter.place.Place;
import scull.heter.step.Estimates;
import scull.heter.step.LinkOps;
import scull.heter.step.Placement;
import scull.heter.transfer.Link;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.job.tables.RoleManifest;
import scull.passes.Role;
import scull.plan.ProgramPlan;
import scull.plan.spec.Device;
import scull.plan.spec.HeterSpec;

/** The part of job.json that describes the pipeline. */
final class StageManifest {
  private final Split split;
  private final Estimates estimates;
  private final List<Double> flops;

  StageManifest(Split split) {
    this.split = split;
    this.estimates = new Estimates(split.placed().flow(), split.spec().costs());
    this.flops = Place.flops(split.placed(), estimates);
  }

  Map<String, Object> fields() {
    HeterSpec.Costs costs = split.spec().costs();
    Map<String, Object> assumptions = new LinkedHashMap<>();
    costs.gflops().forEach((kind, speed) -> assumptions.put(kind.label() + "_gflops", speed));
    assumptions.putAll(
        object(
            "link_gigabytes_per_second",
            costs.gigabytesPerSecond(),
            "batch_size",
            costs.batchSize(),
            "sequence_length",
            costs.sequenceLength()));
    return object(
        "auto_place", split.spec().autoPlace(),
        "microbatches", split.spec().microbatches(),
        "costs", assumptions,
        "stages", IntStream.range(0, split.stages().size()).mapToObj(this::stage).toList(),
        "links", split.boundaries().links().stream().map(this::link).toList());
  }

  private Map<String, Object> stage(int index) {
    Role role = split.stages().get(index);
    Device device = split.devices().get(index);
    ProgramPlan plan = split.tables().ofStage(index);
    Map<String, Object> fields =
        object(
            "folder", role.name(),
            "device", device.label(),
            "runs_on", split.spec().runsOn(device).label(),
            "replicas", split.replicas().get(index),
            "computes_loss", plan.model().loss().isPresent(),
            "estimated_flops_per_sample", perSample(flops.get(index)));
    fields.putAll(RoleManifest.ofStage(plan, role));
    fields.put("variables", variables(index));
    fields.putAll(ops(role.main()));
    return fields;
  }

  /** What each half receives, sends and keeps to itself, and what lasts between steps. */
  private Map<String, Object> variables(int stage) {
    Dataflow flow = Dataflow.of(split.straight().get(stage).main());
    List<Op> ops = flow.program().root().ops();
    int turn = Iterables.indexOf(ops, op -> LinkOps.turnsBack(op, stage));
    return object(
        "forward", half(ops.subList(0, turn), flow),
        "backward", half(ops.subList(turn, ops.size()), flow),
        "persistable",
            flow.program().root().vars().stream().filter(Var::persistable).map(Var::name).toList());
  }

  private static Map<String, Object> half(List<Op> ops, Dataflow flow) {
    Set<String> entrance = new LinkedHashSet<>();
    Set<String> exit = new LinkedHashSet<>();
    Set<String> made = new LinkedHashSet<>();
    for (Op op : ops) {
      switch (op.type()) {
        case LinkOps.RECEIVE -> entrance.addAll(op.outputNames());
        case LinkOps.SEND -> exit.addAll(op.inputNames());
        default -> made.addAll(op.outputNames());
      }
    }
    made.removeIf(
        name -> entrance.contains(name) || exit.contains(name) || flow.isPersistable(name));
    return object("entrance", entrance, "exit", exit, "private", made);
  }

  /** Why each op is here, and where the launcher fills in addresses and ranks. */
  private static Map<String, Object> ops(Program main) {
    List<Map<String, Object>> sites = new ArrayList<>();
    Map<Placement.Reason, Map<Integer, List<Integer>>> byReason = new TreeMap<>();
    // The check, which comes later, names a listener that a custom pass has damaged.
    int listenedBlocks =
        main.root().ops().stream()
            .filter(op -> op.type().equals(LinkOps.LISTEN))
            .findFirst()
            .map(op -> op.subBlocks().size())
            .orElse(0);
    for (Block block : Iterables.limit(main.blocks(), 1 + listenedBlocks)) {
      for (int index = 0; index < block.ops().size(); index++) {
        Op op = block.ops().get(index);
        byReason
            .computeIfAbsent(
                Placement.of(op).map(Placement::reason).orElse(Placement.Reason.PLUMBING),
                unused -> new TreeMap<>())
            .computeIfAbsent(block.index(), unused -> new ArrayList<>())
            .add(index);
        for (Map.Entry<String, String> site :
            LinkOps.BINDING_SITES.getOrDefault(op.type(), ImmutableMap.of()).entrySet()) {
          sites.add(
              object(
                  "block",
                  block.index(),
                  "op",
                  index,
                  "attribute",
                  site.getKey(),
                  "value",
                  site.getValue()));
        }
      }
    }
    return object(
        "binding_sites",
        sites,
        "placement",
        byReason.entrySet().stream()
            .map(
                group ->
                    object(
                        "reason",
                        group.getKey().label(),
                        "why",
                        group.getKey().explanation(),
                        "ops_by_block",
                        group.getValue()))
            .toList());
  }

  private Map<String, Object> link(Link link) {
    return object(
        "from", link.from(),
        "to", link.to(),
        "message", LinkOps.message(link.from(), link.to()),
        "estimated_bytes_per_sample",
            perSample(link.names().stream().mapToDouble(estimates::bytes).sum()),
        "variables", link.values().stream().map(crossing -> crossing(link, crossing)).toList());
  }

  private Map<String, Object> crossing(Link link, Link.Crossing crossing) {
    String name = crossing.value().name();
    int writer = crossing.value().writer();
    TensorType type = split.placed().flow().tensor(name).orElseThrow();
    return object(
        "name", name,
        "dtype", type.dataType().label(),
        "shape", type.shape(),
        "lod_level", type.lodLevel(),
        "estimated_bytes_per_sample", perSample(estimates.bytes(name)),
        "made_in", crossing.madeIn(),
        "made_by", writer == Dataflow.ENTRY ? "feed" : split.placed().op(writer).type(),
        "needed_in", crossing.neededIn(),
        "needed_by", split.placed().op(crossing.reader()).type(),
        "relayed", crossing.madeIn() != link.from());
  }

  private double perSample(double perBatch) {
    return perBatch / split.spec().costs().batchSize();
  }
}
