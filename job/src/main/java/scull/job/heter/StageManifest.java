package scull.job.heter;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Iterables;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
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
import scull.job.manifest.PipelineEntry;
import scull.job.manifest.StageEntry;
import scull.job.tables.RoleManifest;
import scull.passes.Role;
import scull.plan.ProgramPlan;
import scull.plan.spec.Device;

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

  PipelineEntry entry() {
    return new PipelineEntry(
        split.spec().autoPlace(),
        split.spec().microbatches(),
        split.spec().costs(),
        IntStream.range(0, split.stages().size()).mapToObj(this::stage).toList(),
        split.boundaries().links().stream().map(this::link).toList());
  }

  private StageEntry stage(int index) {
    Role role = split.stages().get(index);
    Device device = split.devices().get(index);
    ProgramPlan plan = split.tables().ofStage(index);
    Dataflow straight = Dataflow.of(split.straight().get(index).main());
    List<Op> ops = straight.program().root().ops();
    int turn = Iterables.indexOf(ops, op -> LinkOps.turnsBack(op, index));
    return new StageEntry(
        role.name(),
        device.label(),
        split.spec().runsOn(device).label(),
        split.replicas().get(index),
        plan.model().loss().isPresent(),
        perSample(flops.get(index)),
        RoleManifest.ofPart(plan, role),
        half(ops.subList(0, turn), straight),
        half(ops.subList(turn, ops.size()), straight),
        straight.program().root().vars().stream().filter(Var::persistable).map(Var::name).toList(),
        bindingSites(role.main()),
        placement(role.main()));
  }

  private static StageEntry.Half half(List<Op> ops, Dataflow flow) {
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
    return new StageEntry.Half(List.copyOf(entrance), List.copyOf(exit), List.copyOf(made));
  }

  private static List<StageEntry.BindingSite> bindingSites(Program main) {
    List<StageEntry.BindingSite> sites = new ArrayList<>();
    for (Block block : ownBlocks(main)) {
      for (int index = 0; index < block.ops().size(); index++) {
        String type = block.ops().get(index).type();
        for (Map.Entry<String, String> site :
            LinkOps.BINDING_SITES.getOrDefault(type, ImmutableMap.of()).entrySet()) {
          sites.add(
              new StageEntry.BindingSite(block.index(), index, site.getKey(), site.getValue()));
        }
      }
    }
    return sites;
  }

  private static List<StageEntry.Placed> placement(Program main) {
    Map<Placement.Reason, Map<Integer, List<Integer>>> byReason = new TreeMap<>();
    for (Block block : ownBlocks(main)) {
      for (int index = 0; index < block.ops().size(); index++) {
        byReason
            .computeIfAbsent(
                Placement.of(block.ops().get(index))
                    .map(Placement::reason)
                    .orElse(Placement.Reason.PLUMBING),
                unused -> new TreeMap<>())
            .computeIfAbsent(block.index(), unused -> new ArrayList<>())
            .add(index);
      }
    }
    return byReason.entrySet().stream()
        .map(
            group ->
                new StageEntry.Placed(
                    group.getKey().label(), group.getKey().explanation(), group.getValue()))
        .toList();
  }

  /** The root, and the blocks that its listener runs. */
  private static Iterable<Block> ownBlocks(Program main) {
    // The check, which comes later, names a listener that a custom pass has damaged.
    int listenedBlocks =
        main.root().ops().stream()
            .filter(op -> op.type().equals(LinkOps.LISTEN))
            .findFirst()
            .map(op -> op.subBlocks().size())
            .orElse(0);
    return Iterables.limit(main.blocks(), 1 + listenedBlocks);
  }

  private PipelineEntry.Link link(Link link) {
    return new PipelineEntry.Link(
        link.from(),
        link.to(),
        LinkOps.message(link.from(), link.to()),
        perSample(link.names().stream().mapToDouble(estimates::bytes).sum()),
        link.values().stream().map(crossing -> crossing(link, crossing)).toList());
  }

  private PipelineEntry.Crossing crossing(Link link, Link.Crossing crossing) {
    String name = crossing.value().name();
    int writer = crossing.value().writer();
    TensorType type = split.placed().flow().tensor(name).orElseThrow();
    return new PipelineEntry.Crossing(
        name,
        type.dataType().label(),
        type.shape(),
        type.lodLevel(),
        perSample(estimates.bytes(name)),
        crossing.madeIn(),
        writer == Dataflow.ENTRY ? Optional.empty() : Optional.of(split.placed().op(writer).type()),
        crossing.neededIn(),
        split.placed().op(crossing.reader()).type(),
        crossing.madeIn() != link.from());
  }

  private double perSample(double perBatch) {
    return perBatch / split.spec().costs().batchSize();
  }
}
