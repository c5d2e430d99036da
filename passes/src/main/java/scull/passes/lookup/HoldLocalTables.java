package scull.passes.lookup;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;
import scull.ir.op.Slots;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.ProgramPlan;
import scull.plan.spec.RuntimeKind;

/**
 * Mends what keeps Paddle from training a table that the trainer holds itself.
 *
 * <p>A {@code sparse_embedding} weight is declared as selected rows, of which it has none, so a
 * lookup in it fails: it becomes a plain tensor. Clipping a sparse gradient by value crashes Paddle
 * 2.6.2 and 3.0.0, so that gradient is made dense first. So is one that arises in a branch or loop,
 * or that goes to an optimizer without a sparse kernel.
 *
 * <pre>
 * var emb: selected_rows float32[100, 8]        var emb: float32[100, 8]
 * g = clip(X: emb@GRAD)                    =>   dense = sum(X: [zeros, emb@GRAD])
 *                                               g = clip(X: dense)
 * </pre>
 */
public record HoldLocalTables(ProgramPlan plan) implements RolePass {
  static final DiagnosticType LAZY_ADAMW =
      DiagnosticType.error(
          "lazy-adamw",
          "Paddle has no lazy AdamW for the sparse rows of \"%s\"",
          "turn lazy_mode off, or train the table with lazy Adam");

  private static final ImmutableSet<String> DENSE_ONLY =
      ImmutableSet.of("adadelta", "adamax", "adamw", "decayed_adagrad", "lars_momentum");

  @Override
  public Role apply(Role role) {
    Edit main = new Edit(role.main(), plan.names().prefix());
    Edit startup = new Edit(role.startup(), plan.names().prefix());
    for (String name : plan.model().embeddings().keySet()) {
      if (main.declares(name) && plan.remote(name).isEmpty()) {
        main.declare(main.var(name).densified());
        startup.declare(main.var(name));
      }
    }
    List<Op> ops = role.main().root().ops();
    for (int index = 0; index < ops.size(); index++) {
      Op op = ops.get(index);
      Optional<String> rows =
          op.firstInput(Slots.X).filter(x -> op.type().equals("clip") && main.var(x).isSparse());
      if (rows.isPresent()) {
        Emitter emit = main.emitter(op.role()).on(op.device());
        emit.add(op.withInput(Slots.X, emit.densify(rows.get())));
        main.replace(index, emit.take());
      }
      if (DENSE_ONLY.contains(op.type()) && plan.spec().runtime() == RuntimeKind.TABLES) {
        makeGradientDense(main, index, new Optimizer(op));
      }
    }
    return new Role(role.name(), withDenseInnerGradients(main.apply()), startup.apply());
  }

  private static void makeGradientDense(Edit main, int index, Optimizer optimizer) {
    Op op = optimizer.op();
    if (!main.var(optimizer.gradient()).isSparse()) {
      return;
    }
    if (optimizer.isLazy()) {
      throw new ScullException(LAZY_ADAMW.with(optimizer.parameter()).at(index, op));
    }
    Emitter emit = main.emitter(op.role()).on(op.device());
    emit.add(optimizer.withGradient(emit.densify(optimizer.gradient())));
    main.replace(index, emit.take());
  }

  /** Paddle's branches and loops can hand on only dense gradients. */
  private static Program withDenseInnerGradients(Program program) {
    List<Block> blocks = new ArrayList<>(program.blocks());
    for (Block block : program.blocks()) {
      if (block.index() > 0
          && block.ops().stream().anyMatch(op -> Lookup.gradient(op).isPresent())) {
        blocks.set(
            block.index(),
            block
                .withOps(
                    block.ops().stream()
                        .map(op -> Lookup.gradient(op).map(Lookup::withDenseGradient).orElse(op))
                        .toList())
                .withVars(block.vars().stream().map(Var::densified).toList()));
      }
    }
    return blocks.equals(program.blocks()) ? program : program.withBlocks(blocks);
  }
}
