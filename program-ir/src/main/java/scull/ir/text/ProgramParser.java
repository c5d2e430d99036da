package scull.ir.text;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalInt;
import java.util.OptionalLong;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Residue;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;

/** Reads the statements of one text into a program. */
final class ProgramParser {
  static final ImmutableSet<String> KEYWORDS =
      ImmutableSet.of(
          "scull", "program", "paddle_version", "op_version", "residue", "block", "var");

  private static final DiagnosticType TOO_NEW =
      DiagnosticType.error(
          "text-version",
          "the text is in format version %d, but this Scull reads up to version %d",
          "upgrade Scull, or convert the file to .pb with the Scull that wrote it");
  private static final DiagnosticType TWO_ROOTS =
      DiagnosticType.error(
          "text-two-roots",
          "this statement is outside any block, so it belongs to block 0, but block 0 has braces",
          "move it inside the braces of block 0");

  private static final String BLOCK_HELP = "open a block as block 2 parent 0 forward 1 {";
  private static final String ORDER_HELP =
      "close each block with \"}\" before the next; scull 1 goes first, then program {,"
          + " and the program's versions and residue go outside blocks";

  private final Cursor in;
  private final List<Block> blocks = new ArrayList<>();
  private final List<Program.OpVersion> opVersions = new ArrayList<>();
  private final List<Var> looseVars = new ArrayList<>();
  private final List<Op> looseOps = new ArrayList<>();
  private OptionalInt firstLoose = OptionalInt.empty();
  private OptionalLong version = OptionalLong.empty();
  private Residue programResidue = Residue.NONE;

  ProgramParser(Cursor in) {
    this.in = in;
  }

  Program program() {
    in.skipBlankLines();
    if (in.peekKeyword().equals("scull")) {
      formatVersion();
    }
    boolean wrapped = in.peekKeyword().equals("program");
    if (wrapped) {
      in.accept("program");
      in.body("the program", "open the program as program {", this::programStatement);
      in.skipBlankLines();
      if (!in.atEnd()) {
        throw in.expected("nothing after the program", "move it inside the program's braces");
      }
    }
    for (; !in.atEnd(); in.skipBlankLines()) {
      programStatement();
    }
    boolean hasRoot = blocks.stream().anyMatch(block -> block.index() == 0);
    if (hasRoot && firstLoose.isPresent()) {
      throw in.errorAt(firstLoose.getAsInt(), TWO_ROOTS.with());
    }
    if (!hasRoot && (firstLoose.isPresent() || !wrapped)) {
      blocks.add(0, Block.of(0, Block.NONE, looseVars, looseOps));
    }
    return new Program(
        ImmutableList.copyOf(blocks), version, ImmutableList.copyOf(opVersions), programResidue);
  }

  private void formatVersion() {
    String help = "write scull " + TextForm.VERSION;
    in.accept("scull");
    int start = in.mark();
    long stated = Numbers.int64(in, "a format version", help);
    if (stated > TextForm.VERSION) {
      throw in.errorAt(start, TOO_NEW.with(stated, TextForm.VERSION));
    }
    if (stated < 1) {
      throw in.expectedAt(start, "a format version", help);
    }
    endStatement();
    in.skipBlankLines();
    if (in.atEnd()) {
      throw in.expected("a program after the version line", "add its statements");
    }
  }

  private void programStatement() {
    switch (in.peekKeyword()) {
      case "block" -> blocks.add(block());
      case "paddle_version" -> paddleVersion();
      case "op_version" -> opVersion();
      case "residue" -> programResidue();
      default -> {
        if (firstLoose.isEmpty()) {
          firstLoose = OptionalInt.of(in.mark());
        }
        blockStatement(looseVars, looseOps);
      }
    }
    endStatement();
  }

  private void paddleVersion() {
    if (version.isPresent()) {
      throw in.expected("only one Paddle version", "remove one of the two lines");
    }
    in.accept("paddle_version");
    version = OptionalLong.of(Numbers.int64(in, "a version", "write 2.6.2 as 2006002"));
  }

  private void programResidue() {
    if (!programResidue.isEmpty()) {
      throw in.expected("only one residue of the program", "remove one of the two lines");
    }
    programResidue = AttributeParser.residue(in);
  }

  private void opVersion() {
    String help = "write op_version lookup_table 1";
    in.accept("op_version");
    opVersions.add(
        new Program.OpVersion(in.name("an op type", help), Numbers.int32(in, "a version", help)));
  }

  private Block block() {
    in.accept("block");
    int index = blockNumber();
    int parent = in.accept("parent") ? blockNumber() : Block.NONE;
    OptionalInt forward =
        in.accept("forward") ? OptionalInt.of(blockNumber()) : OptionalInt.empty();
    Residue residue = AttributeParser.residue(in);
    List<Var> vars = new ArrayList<>();
    List<Op> ops = new ArrayList<>();
    in.body(
        "block " + index,
        BLOCK_HELP,
        () -> {
          blockStatement(vars, ops);
          endStatement();
        });
    return new Block(
        index, parent, forward, ImmutableList.copyOf(vars), ImmutableList.copyOf(ops), residue);
  }

  private int blockNumber() {
    return Numbers.int32(in, "a block number", BLOCK_HELP);
  }

  private void blockStatement(List<Var> vars, List<Op> ops) {
    String keyword = in.peekKeyword();
    if (keyword.equals("var")) {
      vars.add(VarParser.variable(in));
    } else if (KEYWORDS.contains(keyword)) {
      throw in.expected("a variable or an op", ORDER_HELP);
    } else {
      ops.add(OpParser.op(in));
    }
  }

  private void endStatement() {
    if (!in.atStatementEnd()) {
      throw in.expected("the end of the line", "put each statement on a line of its own");
    }
  }
}
