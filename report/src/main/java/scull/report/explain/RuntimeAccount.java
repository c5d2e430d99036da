package scull.report.explain;

import java.util.List;

/** What one runtime holds and sends. */
sealed interface RuntimeAccount permits TablesAccount, ClassicAccount {
  /** Enters the lanes, tables, messages and assumptions in the ledger. */
  void record();

  /** Each program's step, before any cut into stages. */
  List<Sizes> steps();

  long messageLimit();
}
