package scull.ir.analysis;

import com.google.common.collect.Iterables;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.SourceLine;

/** The invariants of every program: block references hold, and what is read is declared and set. */
public final class WellFormedness {
  static final DiagnosticType BAD_BLOCK =
      DiagnosticType.error(
          "bad-block", "block %d %s", "the file is damaged or was edited: save the program again");
  static final DiagnosticType UNDECLARED =
      DiagnosticType.error(
          "undeclared-variable",
          "\"%s\" is used but never declared",
          "declare it in the op's block or an enclosing one");
  static final DiagnosticType UNWRITTEN =
      DiagnosticType.error(
          "read-before-write",
          "\"%s\" is read before anything writes it",
          "if it comes from the data, name it among the feeds");

  /** An op that reads a variable which nothing has set. */
  public record UnsetRead(int block, int index, Op op, String name) {
    public Diagnostic diagnostic() {
      return UNWRITTEN.with(name).at(location(block, index, op));
    }
  }

  private record Structure(List<Diagnostic> faults) {}

  private WellFormedness() {}

  /** Reports bad block references or, if there are none, undeclared variables. */
  public static List<Diagnostic> checkStructure(Program program) {
    return program.analysis(Structure.class, WellFormedness::structureOf).faults();
  }

  private static Structure structureOf(Program program) {
    List<Diagnostic> faults = checkBlocks(program);
    return new Structure(faults.isEmpty() ? checkDeclarations(program) : List.copyOf(faults));
  }

  /** References must point outwards or inwards as Paddle writes them, which rules out cycles. */
  static List<Diagnostic> checkBlocks(Program program) {
    List<Diagnostic> faults = new ArrayList<>();
    int count = program.blocks().size();
    if (count == 0) {
      faults.add(BAD_BLOCK.with(0, "is missing"));
    }
    for (int index = 0; index < count; index++) {
      Block block = program.blocks().get(index);
      if (block.index() != index) {
        faults.add(BAD_BLOCK.with(index, "calls itself block " + block.index()));
      }
      if (index > 0 && (block.parent() < 0 || block.parent() >= index)) {
        faults.add(
            BAD_BLOCK.with(index, "has parent " + block.parent() + ", which is no earlier block"));
      }
      // Paddle's gradient merging makes a block its own forward block.
      if (index > 0 && (block.forwardBlock() < Block.NONE || block.forwardBlock() > index)) {
        faults.add(
            BAD_BLOCK.with(
                index,
                "has forward block " + block.forwardBlock() + ", which is no earlier block"));
      }
      for (int op = 0; op < block.ops().size(); op++) {
        List<Integer> inners = block.ops().get(op).subBlocks();
        for (int i = 0; i < inners.size(); i++) {
          int inner = inners.get(i);
          if (inner <= index || inner >= count) {
            faults.add(
                BAD_BLOCK
                    .with(index, "runs block " + inner + ", which is no later block")
                    .at(op, block.ops().get(op)));
          }
        }
      }
    }
    return faults;
  }

  private static List<Diagnostic> checkDeclarations(Program program) {
    Dataflow flow = Dataflow.of(program);
    if (program.blocks().size() == 1 && flow.declaresAll()) {
      return List.of();
    }
    Scopes scopes = flow.scopes();
    Map<String, Diagnostic> faults = new LinkedHashMap<>();
    for (Block block : program.blocks()) {
      for (int index = 0; index < block.ops().size(); index++) {
        Op op = block.ops().get(index);
        for (String name : Iterables.concat(op.inputNames(), op.outputNames())) {
          if (scopes.declaringBlock(block.index(), name) == Block.NONE) {
            faults.putIfAbsent(name, UNDECLARED.with(name).at(location(block.index(), index, op)));
          }
        }
      }
    }
    return List.copyOf(faults.values());
  }

  /**
   * The reads of tensors that are not fed, not written earlier, and not set by the startup program.
   * The structure of both programs must hold.
   */
  public static List<UnsetRead> unsetReads(Program program, Program startup) {
    Dataflow flow = Dataflow.of(program);
    Dataflow initial = Dataflow.of(startup);
    List<UnsetRead> found = new ArrayList<>();
    for (Dataflow.EntryRead read : flow.entryReads()) {
      String name = read.name();
      Var var = flow.var(name).orElse(null);
      Op op = flow.op(read.op());
      boolean fine =
          var == null
              || !needsWriting(var)
              || (var.persistable() && !initial.writers(name).isEmpty())
              || (!op.subBlocks().isEmpty() && flow.writes(read.op()).contains(name));
      if (!fine) {
        found.add(new UnsetRead(0, read.op(), op, name));
      }
    }
    for (Block block : program.blocks().subList(1, program.blocks().size())) {
      addUnsetLocals(block, flow.scopes(), found);
    }
    return found;
  }

  private static void addUnsetLocals(Block block, Scopes scopes, List<UnsetRead> found) {
    Set<String> written = new HashSet<>();
    for (int index = 0; index < block.ops().size(); index++) {
      Op op = block.ops().get(index);
      for (String name : op.inputNames()) {
        if (!written.contains(name)
            && scopes.declaringBlock(block.index(), name) == block.index()
            && scopes.find(block.index(), name).filter(WellFormedness::needsWriting).isPresent()) {
          found.add(new UnsetRead(block.index(), index, op, name));
        }
      }
      written.addAll(op.outputNames());
    }
  }

  /** Arrays, scopes and the like start out empty but usable. */
  private static boolean needsWriting(Var var) {
    VarType.Kind kind = var.type().kind();
    return !var.is(Var.Flag.FEED)
        && (kind == VarType.Kind.LOD_TENSOR || kind == VarType.Kind.SELECTED_ROWS);
  }

  private static String location(int block, int index, Op op) {
    return (block == 0 ? "" : "block " + block + ", ") + SourceLine.describe(index, op);
  }
}
