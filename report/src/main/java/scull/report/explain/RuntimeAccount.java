package scull.report.explain;

import java.util.List;
import scull.report.folder.Node;

/** What one runtime holds and sends. */
sealed interface RuntimeAccount permits TablesAccount, ClassicAccount {
  /** Enters the lanes, tables, messages and assumptions in the ledger. */
  void record();

  /** Why the parameter of one of job.json's verdicts lives where it does. */
  String reason(Node verdict);

  /** Each program's step, before any cut into stages. */
  List<Sizes> steps();

  long messageLimit();
}
