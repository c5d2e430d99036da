package scull.report.inspect;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.VarType.Kind;
import scull.ir.op.DataOps;
import scull.report.inspect.Inspection.Tensor;

/** Finds parameters and feeds by their marks or, in programs older than those, by their use. */
final class Variables {
  private static final String OPTIMIZED = "Param";

  /** Batch normalization writes these itself, yet Paddle counts them as parameters. */
  private static final ImmutableSet<String> RUNNING_STATISTICS =
      ImmutableSet.of("Mean", "Variance");

  private final Map<String, Var> declared = new LinkedHashMap<>();
  private final List<Op> ops;
  private final Set<String> written = new HashSet<>();

  Variables(Program program) {
    for (Block block : program.blocks()) {
      block.vars().forEach(variable -> declared.putIfAbsent(variable.name(), variable));
    }
    ops = program.allOps().toList();
    ops.forEach(op -> written.addAll(op.outputNames()));
  }

  Tensor tensor(String name) {
    return new Tensor(name, Optional.ofNullable(declared.get(name)).flatMap(Var::tensor));
  }

  boolean marksParameters() {
    return declared.values().stream().anyMatch(variable -> variable.is(Var.Flag.PARAMETER));
  }

  ImmutableList<Tensor> parameters() {
    if (marksParameters()) {
      return tensors(names(variable -> variable.is(Var.Flag.PARAMETER)));
    }
    Set<String> used = usedAsParameters();
    return tensors(names(v -> v.persistable() && holdsTensor(v) && used.contains(v.name())));
  }

  /** What is trained, and what the forward ops read but nothing writes. */
  private Set<String> usedAsParameters() {
    Set<String> used = new HashSet<>();
    for (Op op : ops) {
      List<String> pairs = op.texts(Op.ROLE_VARS);
      for (int i = 0; i < pairs.size(); i += 2) {
        used.add(pairs.get(i));
      }
      used.addAll(op.input(OPTIMIZED));
      if (isForward(op)) {
        op.inputNames().stream().filter(name -> !written.contains(name)).forEach(used::add);
        RUNNING_STATISTICS.forEach(slot -> used.addAll(op.input(slot)));
      }
    }
    return used;
  }

  /** The oldest programs have no roles, so an optimizer shows only by its slots. */
  private static boolean isForward(Op op) {
    return (op.role() == OpRole.FORWARD || op.role() == OpRole.LOSS)
        && op.input(OPTIMIZED).isEmpty();
  }

  /** In the order of the feed ops, where there are any. */
  ImmutableList<Tensor> feeds() {
    Set<String> feeds = new LinkedHashSet<>();
    ops.stream()
        .filter(op -> op.type().equals(DataOps.FEED))
        .sorted(Comparator.comparingLong(op -> op.integer("col", 0)))
        .forEach(op -> feeds.addAll(op.outputNames()));
    feeds.addAll(names(variable -> variable.is(Var.Flag.FEED)));
    return tensors(feeds.isEmpty() ? usedAsFeeds() : feeds);
  }

  /** What a reader fills, and the temporaries that are read but never written. */
  private Set<String> usedAsFeeds() {
    Set<String> feeds = new LinkedHashSet<>();
    for (Op op : ops) {
      if (op.type().equals(DataOps.READ)) {
        feeds.addAll(op.outputNames());
      } else if (isForward(op)) {
        op.inputNames().stream().filter(this::isUnwrittenTemporary).forEach(feeds::add);
      }
    }
    return feeds;
  }

  private boolean isUnwrittenTemporary(String name) {
    Var variable = declared.get(name);
    return variable != null
        && holdsTensor(variable)
        && !variable.persistable()
        && !written.contains(name);
  }

  private static boolean holdsTensor(Var variable) {
    Kind kind = variable.type().kind();
    return kind == Kind.LOD_TENSOR || kind == Kind.SELECTED_ROWS;
  }

  private Set<String> names(Predicate<Var> wanted) {
    Set<String> names = new LinkedHashSet<>();
    declared.values().stream().filter(wanted).forEach(variable -> names.add(variable.name()));
    return names;
  }

  private ImmutableList<Tensor> tensors(Set<String> names) {
    return names.stream().map(this::tensor).collect(toImmutableList());
  }
}
