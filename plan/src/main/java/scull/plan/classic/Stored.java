package scull.plan.classic;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;

/**
 * A variable that lasts from step to step, and where it is kept.
 *
 * @param pieces its slices or its copies on the servers
 * @param onTrainers whether each trainer keeps one of its own, which no server sends it
 * @param changes whether a step writes it
 * @param distributed whether it belongs to a table that no trainer should hold even while saving
 */
public record Stored(
    Var variable,
    ImmutableList<Piece> pieces,
    boolean isSliced,
    boolean onTrainers,
    boolean changes,
    boolean distributed) {
  /** What one server keeps, under the name and shape that it has there. */
  public record Piece(int server, Var variable, long firstRow) {
    public List<Long> shape() {
      return variable.tensor().orElseThrow().shape();
    }
  }

  public String name() {
    return variable.name();
  }

  public TensorType type() {
    return variable.tensor().orElseThrow();
  }

  /** The pieces that make up the whole, in order. */
  public List<Piece> distinctPieces() {
    return isSliced || pieces.isEmpty() ? pieces : pieces.subList(0, 1);
  }

  public List<Piece> piecesOn(int server) {
    return pieces.stream().filter(piece -> piece.server() == server).toList();
  }

  static ImmutableList<Stored> findAll(
      Dataflow flow,
      Dataflow startup,
      Division division,
      List<Placement> placements,
      Set<String> distributed,
      int servers) {
    Map<String, Placement> owners = new HashMap<>();
    Set<String> everywhere = new HashSet<>(division.rateVariables());
    for (Placement placement : placements) {
      placement.update().own().forEach(name -> owners.put(name, placement));
      everywhere.addAll(placement.update().shared());
    }
    ImmutableList.Builder<Stored> all = ImmutableList.builder();
    for (Var var : flow.program().root().vars()) {
      String name = var.name();
      if (!flow.carries(var, startup)) {
        continue;
      }
      boolean changes = !flow.writers(name).isEmpty();
      boolean onTrainers = division.trainerVariables().contains(name);
      Placement owner = owners.get(name);
      if (owner != null && !owner.update().gradients().contains(name)) {
        boolean sliced = owner.byRows().contains(name);
        ImmutableList<Piece> pieces =
            owner.slices().stream()
                .map(
                    slice ->
                        new Piece(
                            slice.server(),
                            owner.declaration(var, slice),
                            sliced ? slice.firstRow() : 0))
                .collect(toImmutableList());
        boolean ofTable =
            (sliced && distributed.contains(owner.update().parameters().get(0)))
                || distributed.contains(name);
        all.add(new Stored(var, pieces, sliced, false, changes, ofTable));
      } else if (everywhere.contains(name) || onTrainers) {
        ImmutableList<Piece> copies =
            IntStream.range(0, everywhere.contains(name) ? servers : 0)
                .mapToObj(server -> new Piece(server, var, 0))
                .collect(toImmutableList());
        all.add(new Stored(var, copies, false, onTrainers, changes, false));
      }
    }
    return all.build();
  }
}
