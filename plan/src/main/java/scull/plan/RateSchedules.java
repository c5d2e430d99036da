package scull.plan;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Iterables;
import com.google.common.collect.Maps;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Optimizer;
import scull.plan.model.Model;
import scull.plan.model.Rate;
import scull.plan.spec.JobSpec;
import scull.train.Schedule;

/** Ties each schedule of job.yaml to the rate variable that it drives. */
public final class RateSchedules {
  static final DiagnosticType NO_RATE =
      DiagnosticType.error("schedule-rate", "job.yaml states a schedule, but %s", "%2$s");

  private RateSchedules() {}

  /** For each program, the schedules by rate variable. */
  public static List<ImmutableMap<String, Schedule>> bind(
      JobSpec spec, List<Model> models, Diagnostics diagnostics) {
    List<Set<String>> rates =
        models.stream()
            .map(model -> spec.schedules().isEmpty() ? Set.<String>of() : storedRates(model))
            .toList();
    Set<String> all = rates.stream().flatMap(Set::stream).collect(toImmutableSet());
    spec.schedules().keySet().stream()
        .filter(name -> !name.equals(JobSpec.ONLY_RATE) && !all.contains(name))
        .limit(Wording.MOST_SUGGESTIONS)
        .forEach(
            name ->
                diagnostics.report(
                    NO_RATE
                        .with(
                            "\"" + name + "\" is no optimizer's rate",
                            Wording.suggestion(name, all))
                        .at(spec.location("schedules", name))));
    return IntStream.range(0, models.size())
        .mapToObj(index -> bind(spec, models.get(index), rates.get(index), diagnostics))
        .toList();
  }

  private static ImmutableMap<String, Schedule> bind(
      JobSpec spec, Model model, Set<String> rates, Diagnostics diagnostics) {
    Map<String, Schedule> bound =
        new LinkedHashMap<>(Maps.filterKeys(spec.schedules(), rates::contains));
    Schedule unnamed = spec.schedules().get(JobSpec.ONLY_RATE);
    if (unnamed != null && rates.size() == 1) {
      bound.putIfAbsent(Iterables.getOnlyElement(rates), unnamed);
    } else if (unnamed != null) {
      diagnostics.report(
          (rates.isEmpty()
                  ? NO_RATE.with(
                      "the program works out its rate with its own ops, or has none",
                      "remove the schedule")
                  : NO_RATE.with(
                      "the program has several rates: " + Wording.list(rates),
                      "name the rate of each schedule under \"schedules\""))
              .at(spec.location("schedule")));
    }
    bound.keySet().stream()
        .filter(name -> Rate.initialValue(model, name).isEmpty())
        .forEach(
            name ->
                diagnostics.report(
                    NO_RATE.with(
                        "the startup program gives \"" + name + "\" no starting value",
                        "check that the two programs were saved together")));
    return ImmutableMap.copyOf(bound);
  }

  private static Set<String> storedRates(Model model) {
    Dataflow flow = model.flow();
    Set<String> rates = new LinkedHashSet<>();
    Set<Dataflow.Definition> seen = new HashSet<>();
    for (int index = 0; index < flow.size(); index++) {
      Optional<String> rate = Optimizer.of(flow.op(index)).flatMap(Optimizer::rate);
      if (rate.isPresent() && seen.add(flow.before(index, rate.get()))) {
        rates.addAll(Rate.of(model, index, rate.get()).roots());
      }
    }
    return rates;
  }
}
