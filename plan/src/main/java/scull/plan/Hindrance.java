package scull.plan;

import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Optimizer;

/** Why the servers cannot train a table as it is written. */
record Hindrance(String why, String location) {
  /**
   * What keeps a table off the servers altogether.
   *
   * @param usedOtherwise whether some program has the parameter but never looks it up
   */
  static Optional<Hindrance> toRemote(List<TableUse> uses, boolean usedOtherwise) {
    TableUse first = uses.get(0);
    DataType type = first.embedding().type().dataType();
    if (type != DataType.FLOAT32) {
      return of("it holds " + type.label() + ", and servers hold only float32", first.atLookup());
    }
    if (usedOtherwise) {
      return of("another program reads it whole", first.atLookup());
    }
    return uses.stream().flatMap(use -> toRemote(use).stream()).findFirst();
  }

  /**
   * What a trainer's copy would honour, and a remote table would not, if it matters enough to move
   * the table. Adam's steps on absent rows alone do not.
   */
  static Optional<Hindrance> toExactness(List<TableUse> uses, Optional<OwnOptimizer> own) {
    Optional<Hindrance> underRule = toRule(uses);
    if (own.isEmpty() || underRule.isEmpty()) {
      return underRule;
    }
    return own.get().differences().stream()
        .findFirst()
        .map(difference -> new Hindrance(difference.how(), difference.location()));
  }

  /** What keeps a rule of the servers from even coming close. */
  static Optional<Hindrance> toRule(List<TableUse> uses) {
    long rules =
        uses.stream()
            .flatMap(use -> use.optimizer().stream())
            .map(ServerRules::nearest)
            .distinct()
            .count();
    return uses.stream()
        .flatMap(use -> use.optimizer().flatMap(optimizer -> toExactness(use, optimizer)).stream())
        .findFirst()
        .or(
            () ->
                rules > 1
                    ? of(
                        "the programs train it with different optimizers",
                        uses.get(0).atOptimizer())
                    : Optional.empty());
  }

  private static Optional<Hindrance> toRemote(TableUse use) {
    OptionalInt needsWhole =
        use.embedding().otherUse().isPresent()
            ? use.embedding().otherUse()
            : use.gradient().obstacle();
    if (needsWhole.isPresent()) {
      Op op = use.model().flow().op(needsWhole.getAsInt());
      return of(
          op.subBlocks().isEmpty()
              ? op.type() + " needs all of it or of its gradient"
              : "it is used inside " + op.type(),
          use.at(needsWhole.getAsInt()));
    }
    String name = use.embedding().name();
    Dataflow startup = Dataflow.of(use.model().startup());
    return startup.readers(name).stream().anyMatch(op -> !startup.writes(op).equals(Set.of(name)))
        ? of("the startup program makes other values from it", use.atLookup())
        : Optional.empty();
  }

  private static Optional<Hindrance> toExactness(TableUse use, Optimizer optimizer) {
    String type = optimizer.op().type();
    if (ServerRules.nearest(optimizer).isEmpty()) {
      return of("the servers have no rule for " + type, use.atOptimizer());
    }
    if (use.gradient().decay().isPresent()) {
      return of(
          "weight decay changes every row at every step",
          use.at(use.gradient().decay().getAsInt()));
    }
    return !optimizer.isSgd() && use.isScheduled()
        ? of("the servers' " + type + " rule cannot follow a rate schedule", use.atOptimizer())
        : Optional.empty();
  }

  private static Optional<Hindrance> of(String why, String location) {
    return Optional.of(new Hindrance(why, location));
  }
}
