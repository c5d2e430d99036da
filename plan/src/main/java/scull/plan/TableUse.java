package scull.plan;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.stream.Stream;
import scull.ir.diagnostic.SourceLine;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;
import scull.plan.model.Embedding;
import scull.plan.model.Model;
import scull.plan.model.Rate;
import scull.plan.model.TableGradient;
import scull.train.Schedule;

/**
 * One program's use of one embedding table.
 *
 * @param program the program's position in the job
 * @param schedules the program's schedules from job.yaml
 */
record TableUse(
    int program, Model model, Embedding embedding, ImmutableMap<String, Schedule> schedules) {
  TableGradient gradient() {
    return embedding.gradient();
  }

  Optional<Optimizer> optimizer() {
    return gradient().optimizer().stream()
        .mapToObj(op -> new Optimizer(model.flow().op(op)))
        .findFirst();
  }

  Rate rate() {
    return optimizer()
        .flatMap(Optimizer::rate)
        .map(name -> Rate.of(model, gradient().optimizer().orElseThrow(), name))
        .orElse(new Rate(OptionalDouble.empty(), ImmutableSet.of(), false));
  }

  /** Whether the rate changes from step to step. */
  boolean isScheduled() {
    Rate rate = rate();
    return rate.isBuiltFromSteps() || rate.roots().stream().anyMatch(schedules::containsKey);
  }

  Stream<Lookup> lookups() {
    return embedding.lookups().stream().map(op -> new Lookup(model.flow().op(op)));
  }

  /** An op of this program, for a diagnostic. */
  String at(int op) {
    return SourceLine.describe(op, model.flow().op(op));
  }

  String atOptimizer() {
    return gradient().optimizer().stream().mapToObj(this::at).findFirst().orElseGet(this::atLookup);
  }

  String atLookup() {
    return model.flow().readers(embedding.name()).stream().findFirst().map(this::at).orElse("");
  }
}
