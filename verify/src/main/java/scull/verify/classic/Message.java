package scull.verify.classic;

import java.util.List;
import java.util.Optional;
import scull.verify.symbolic.Rows;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;

/**
 * A variable on its way to a server.
 *
 * @param value the whole of which it holds {@code rows}, without any weight
 * @param weighted whether it is multiplied by the trainer's share of the combined batch
 */
record Message(
    Site site,
    int rank,
    int server,
    String name,
    Term value,
    Optional<Rows> rows,
    boolean weighted) {
  /** What its server sees, whoever has sent it. */
  List<Object> content() {
    return List.of(server, name, value, rows);
  }
}
