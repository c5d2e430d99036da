package scull.passes.classic;

import com.google.common.collect.Iterables;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import scull.ir.Block;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.BasicOps;
import scull.passes.Role;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.Placement;
import scull.plan.classic.Slice;
import scull.plan.classic.Stored;
import scull.plan.classic.Update;

/**
 * Writes one server. Its first block steps the rates, and is the parent of a block for each slice.
 *
 * <pre>
 * w@GRAD.block0 = sum(X: [w@GRAD.block0.trainer_0, w@GRAD.block0.trainer_1])
 * w.block0 = sgd(Param: w.block0, Grad: w@GRAD.block0, LearningRate: rate)
 * </pre>
 */
public final class ServerPrograms {
  private final ClassicPlan plan;
  private final int server;
  private final Blocks blocks;
  private final Map<String, Var> global = new LinkedHashMap<>();
  private final List<String> inputs = new ArrayList<>();
  private final List<String> routes = new ArrayList<>();

  private ServerPrograms(ClassicPlan plan, int server) {
    this.plan = plan;
    this.server = server;
    this.blocks = new Blocks(plan.main());
  }

  public static Role of(ClassicPlan plan, int server) {
    ServerPrograms programs = new ServerPrograms(plan, server);
    return new Role(
        "server-" + server, programs.serving(), new ServerStartup(plan, server).program());
  }

  private Program serving() {
    for (Stored stored : plan.stored()) {
      stored.piecesOn(server).forEach(piece -> keep(piece.variable()));
    }
    plan.placements()
        .forEach(placement -> placement.update().shared().forEach(name -> keep(plan.var(name))));
    int rate = rateBlock();
    List<Integer> optimizing = new ArrayList<>(List.of(rate));
    for (Placement placement : plan.placements()) {
      for (Slice slice : placement.slices()) {
        if (slice.server() == server && !placement.update().ops().isEmpty()) {
          optimizing.add(sliceBlock(placement, slice, rate, optimizing.size()));
        }
      }
    }
    Fence.onServer(plan, server)
        .forEach(
            fence -> {
              receive(fence.sent());
              keep(fence.seen());
              optimizing.add(blocks.add(rate, List.of(), List.of(fence.echo())));
              routes.add(fence.sent().name() + ":" + Iterables.getLast(optimizing));
            });
    List<Op> saves = CheckpointPrograms.savesOnServer(plan, server);
    int checkpoint = Block.NONE;
    if (!saves.isEmpty()) {
      keep(Var.of(CheckpointPrograms.NOTIFIED_PATH, VarType.of(VarType.Kind.RAW)));
      checkpoint = blocks.add(0, List.of(), saves);
    }
    Op listen = Rpc.listen(plan, server, inputs, optimizing, routes, checkpoint);
    return blocks.finish(Block.of(0, Block.NONE, List.copyOf(global.values()), List.of(listen)));
  }

  private int rateBlock() {
    Edit edit = new Edit(Program.empty(), plan.names().prefix());
    plan.division().rateVariables().forEach(name -> edit.declare(plan.var(name)));
    if (!plan.isGeo()) {
      edit.append(Schedules.step(plan, edit, 1));
    }
    edit.append(plan.division().rate());
    int block = addBlock(edit, 0);
    plan.tick()
        .ifPresent(
            tick -> {
              receive(Var.of(tick, TensorType.of(DataType.FLOAT32, 1)));
              routes.add(tick + ":" + block);
            });
    return block;
  }

  private int sliceBlock(Placement placement, Slice slice, int parent, int ordinal) {
    Update update = placement.update();
    Edit edit = new Edit(Program.empty(), plan.names().prefix() + "update" + ordinal + ".");
    update.own().forEach(name -> edit.declare(placement.declaration(plan.var(name), slice)));
    Emitter emit = edit.emitter(OpRole.OPTIMIZE);
    // The ops before the optimizer cannot take a slice without rows either, so its guard goes
    // first.
    boolean guardsFirst =
        placement.isSliced() && !update.tellsZeroFromAbsent(Dataflow.of(plan.main()));
    UnaryOperator<String> rename = name -> placement.name(name, slice);
    for (String gradient : update.gradients()) {
      Var merged = edit.var(rename.apply(gradient));
      List<String> terms = new ArrayList<>();
      for (int rank = 0; rank < (plan.isSync() ? plan.spec().trainers() : 1); rank++) {
        terms.add(plan.sentName(gradient, slice, rank));
        receive(Var.of(terms.get(rank), merged.type()));
      }
      if (plan.carriesSpareRow(placement, gradient)) {
        terms.set(0, SparseUpdates.withoutSpareRow(edit, emit, merged.name()));
      }
      if (guardsFirst && merged.isSparse()) {
        String table = rename.apply(update.parameters().get(0));
        terms.add(SparseUpdates.zeroForLastRow(edit, emit, table, edit.tensor(table)));
      }
      if (!terms.equals(List.of(merged.name()))) {
        emit.add(BasicOps.sum(terms, merged.name()));
      }
    }
    edit.append(emit.take());
    for (Op op : update.ops()) {
      edit.append(
          SparseUpdates.guarded(
              op.renameInputs(rename).renameOutputs(rename), plan.main(), edit, !guardsFirst));
    }
    int block = addBlock(edit, parent);
    update.gradients().forEach(gradient -> routes.add(rename.apply(gradient) + ":" + block));
    return block;
  }

  /** What lasts, or comes from outside, is declared in block 0. The rest is the block's own. */
  private int addBlock(Edit edit, int parent) {
    Block block = edit.apply().root();
    block.vars().stream().filter(Var::persistable).forEach(this::keep);
    return blocks.add(
        parent,
        block.vars().stream().filter(var -> !global.containsKey(var.name())).toList(),
        block.ops());
  }

  private void receive(Var var) {
    keep(var);
    inputs.add(var.name());
  }

  private void keep(Var var) {
    global.putIfAbsent(var.name(), var.with(Var.Flag.PERSISTABLE, true));
  }
}
