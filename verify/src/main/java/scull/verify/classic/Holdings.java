package scull.verify.classic;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.Var;
import scull.verify.step.Comparison;
import scull.verify.step.Programs;
import scull.verify.symbolic.Rows;

/** Which part of which variable each name on a server stands for. */
final class Holdings {
  /**
   * @param rows empty for a whole copy
   */
  record Held(String whole, Optional<Rows> rows) {}

  private final Map<Map.Entry<Integer, String>, Held> held = new HashMap<>();
  private final List<Map<String, Var>> declared = new ArrayList<>();

  Holdings(ClassicJob job, Comparison comparison) {
    for (Programs server : job.servers()) {
      Map<String, Var> vars = new HashMap<>();
      server.main().root().vars().forEach(var -> vars.put(var.name(), var));
      declared.add(vars);
    }
    for (ClassicJob.Stored stored : job.stored()) {
      List<Rows> runs = stored.pieces().stream().map(ClassicJob.Piece::rows).toList();
      long rows =
          comparison
              .input()
              .step()
              .tensor(stored.name())
              .map(type -> Iterables.getFirst(type.shape(), 1L))
              .orElse(0L);
      List<Long> counts = Lists.transform(runs, Rows::count);
      if (stored.isSliced()
          && (!runs.equals(Rows.ofSections(counts))
              || counts.stream().mapToLong(count -> count).sum() != rows)) {
        comparison
            .findings()
            .table(
                "job.json",
                "the slices of \"" + stored.name() + "\" do not hold each of its rows once");
      }
      for (ClassicJob.Piece piece : stored.pieces()) {
        held.put(
            Map.entry(piece.server(), piece.name()),
            new Held(stored.name(), Optional.of(piece.rows()).filter(unused -> stored.isSliced())));
        if (stored.isSliced()
            && var(piece.server(), piece.name())
                .flatMap(Var::tensor)
                .filter(type -> type.shape().equals(piece.shape()))
                .isEmpty()) {
          comparison
              .findings()
              .table(
                  "server-" + piece.server() + "/main.pb",
                  "it does not declare \"" + piece.name() + "\" with the shape " + piece.shape());
        }
      }
    }
  }

  Optional<Held> of(int server, String name) {
    return Optional.ofNullable(held.get(Map.entry(server, name)));
  }

  /** A server takes and gives only the variables of its block 0. */
  Optional<Var> var(int server, String name) {
    return server < declared.size()
        ? Optional.ofNullable(declared.get(server).get(name))
        : Optional.empty();
  }
}
