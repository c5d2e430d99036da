package scull.plan.model;

import com.google.common.collect.ImmutableList;
import java.util.Optional;
import scull.ir.Program;

/**
 * A training program as the user hands it over.
 *
 * @param name tells it from the other programs of a job
 * @param feeds the order of the slots in the data; empty if it is not stated
 * @param fetches variables that the user reads, such as metrics and predictions
 * @param scheduler the class of a Python rate scheduler, which the saved program cannot show
 * @param values the tensor files of variables that start from a given value
 */
public record Source(
    String name,
    Program main,
    Program startup,
    Optional<String> loss,
    ImmutableList<String> feeds,
    ImmutableList<String> fetches,
    Optional<String> scheduler,
    StartingTensors values) {
  /** A model that starts from its initializers alone. */
  public Source(
      String name,
      Program main,
      Program startup,
      Optional<String> loss,
      ImmutableList<String> feeds,
      ImmutableList<String> fetches,
      Optional<String> scheduler) {
    this(name, main, startup, loss, feeds, fetches, scheduler, StartingTensors.NONE);
  }

  public static Source of(Program main, Program startup) {
    return new Source(
        "main",
        main,
        startup,
        Optional.empty(),
        ImmutableList.of(),
        ImmutableList.of(),
        Optional.empty());
  }
}
