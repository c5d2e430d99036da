package scull.verify.classic;

import java.util.List;
import scull.ir.Op;
import scull.verify.step.Comparison;
import scull.verify.step.Programs;
import scull.verify.step.Protocol;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Term;

/** Checks that each slice starts as its rows of the whole, or as the same constant. */
record ServerStartups(ClassicJob job, Comparison comparison) {
  void check(int server) {
    Programs programs = job.servers().get(server);
    Protocol.CLASSIC.check(programs.mainFile(), programs.main(), comparison.findings());
    Machine startup = comparison.started(programs.startupFile(), programs.startup());
    for (ClassicJob.Stored stored : job.stored()) {
      for (ClassicJob.Piece piece : stored.pieces()) {
        if (piece.server() == server) {
          comparison.expectInitial(
              stored.name(), whole(stored, piece, startup.value(piece.name())), startup.file());
        }
      }
    }
  }

  /** The value of the whole variable that a piece's value stands for. */
  private Term whole(ClassicJob.Stored stored, ClassicJob.Piece piece, Term found) {
    Op op = found.op();
    if (found.is("slice", List.of("Input"))
        && stored.isSliced()
        && op.integers("axes").equals(List.of(0L))
        && op.integers("starts").equals(List.of(piece.firstRow()))
        && op.integers("ends").equals(List.of(piece.firstRow() + piece.rows().count()))) {
      return found.inputs("Input").get(0);
    }
    Term wanted = comparison.input().startup().value(stored.name());
    boolean sameConstant =
        found.constant().isPresent()
            && found.constant().equals(wanted.constant())
            && op.integers("shape").equals(piece.shape());
    return sameConstant ? wanted : found;
  }
}
