package scull.passes.classic.lower;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import java.util.stream.Stream;
import scull.ir.Block;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Residue;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;

/**
 * Turns a program of any version into one that Paddle 1.8.5 reads and runs with the same results.
 *
 * <pre>
 * y = matmul_v2(X: x, Y: w) {trans_y: true}   =>   y = matmul(X: x, Y: w) {transpose_Y: true}
 * m = reduce_mean(X: y) {dim: int32[]}             m = reduce_mean(X: y) {dim: [0], reduce_all: true}
 * </pre>
 *
 * @param prefix starts every fresh name
 */
public record Lowering(String prefix) {
  static final DiagnosticType NO_OP =
      DiagnosticType.error(
          "classic-op",
          "Paddle 1.8.5 cannot run this %s op: %s",
          "build the model without it, or use --runtime tables");
  static final DiagnosticType NO_TYPE =
      DiagnosticType.error(
          "classic-type",
          "Paddle 1.8.5 has no type for variable \"%s\"",
          "build the model without it, or use --runtime tables");

  private static final long VERSION = 1_008_005;

  /** Reports each kind of refusal once. The result is of no use after one. */
  public Program apply(Program program, Diagnostics diagnostics) {
    Dataflow flow = Dataflow.of(program);
    Set<String> read =
        program
            .allOps()
            .filter(op -> !op.role().isBackward())
            .flatMap(op -> op.inputNames().stream())
            .collect(toImmutableSet());
    Set<String> refused = new HashSet<>();
    ImmutableList.Builder<Block> blocks = ImmutableList.builder();
    for (Block block : program.blocks()) {
      Site site = new Site(flow, block.index(), prefix);
      List<Op> ops = new ArrayList<>();
      for (int index = 0; index < block.ops().size(); index++) {
        Op op = block.ops().get(index);
        try {
          List<Op> respelled =
              Optimizer.of(op)
                  .map(optimizer -> OptimizerRules.lower(optimizer, site))
                  .orElseGet(() -> TensorRules.lower(op, site));
          respelled.forEach(each -> ops.add(Conformance.conform(each, site, read::contains)));
        } catch (Site.Refusal refusal) {
          if (refused.add(OpTraits.forwardType(op).orElse(op.type()))) {
            diagnostics.report(
                NO_OP.with(op.type(), String.valueOf(refusal.getMessage())).at(index, op));
          }
        }
      }
      List<Var> vars =
          Stream.concat(block.vars().stream(), site.added().stream())
              .map(var -> lower(var, diagnostics))
              .toList();
      blocks.add(block.withOps(ops).withVars(vars));
    }
    return new Program(blocks.build(), OptionalLong.of(VERSION), ImmutableList.of(), Residue.NONE);
  }

  private static Var lower(Var var, Diagnostics diagnostics) {
    if (var.type().kind().compareTo(VarType.Kind.TUPLE) > 0
        || var.type().tensors().stream()
            .anyMatch(type -> type.dataType().code() > DataType.INT8.code())) {
      diagnostics.report(NO_TYPE.with(var.name()));
    }
    VarType type =
        var.tensor()
            .filter(tensor -> tensor.rank() == 0)
            .map(
                tensor ->
                    VarType.of(
                        var.type().kind(),
                        new TensorType(
                            tensor.dataType(), ImmutableList.of(1L), tensor.declaredLodLevel())))
            .orElse(var.type());
    return new Var(var.name(), type, var.flags(), ImmutableList.of(), Residue.NONE);
  }
}
