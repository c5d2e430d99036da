package scull.plan.yaml;

import com.google.common.base.Ascii;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.snakeyaml.engine.v2.nodes.ScalarNode;
import scull.ir.diagnostic.DiagnosticType;
import scull.train.Clip;
import scull.train.Decay;
import scull.train.Hyper;
import scull.train.Optimizer;
import scull.train.Optimizer.Kind;
import scull.train.Schedule;

/** Reads {@code optimizer}, by the argument names of {@code paddle.optimizer}. */
final class OptimizerKeys {
  private static final DiagnosticType BAD_OPTIMIZER =
      DiagnosticType.error("config-optimizer", "%s %s", "%3$s");

  private static final ImmutableMap<String, Kind> KINDS =
      Maps.uniqueIndex(Arrays.asList(Kind.values()), Kind::label);
  private static final String RATE = "learning_rate";
  private static final String PARAMETERS = "parameters";
  private static final double PADDLES_RATE = 0.001;

  /** Aliases can repeat and nest groups far beyond what the text shows. */
  private static final int MOST_GROUPS = 100_000;

  private static final int DEEPEST_GROUP = 8;

  private int groups;

  private OptimizerKeys() {}

  static Optional<Optimizer> read(Setting setting) {
    if (!setting.isMapping() && !setting.isEmpty()) {
      return setting.reject("its type and rate, as in {type: sgd, learning_rate: 0.1}");
    }
    return setting.mapping(
        keys -> keys.type(KINDS).map(kind -> new OptimizerKeys().whole(kind, keys)));
  }

  private Optimizer whole(Kind kind, Mapping keys) {
    if (kind == Kind.ADAGRAD || kind == Kind.RMSPROP) {
      keys.require(RATE);
    }
    Optimizer optimizer = settings(Optimizer.of(kind, PADDLES_RATE), keys, 0);
    return keys.get(PARAMETERS).flatMap(Setting::names).map(optimizer::only).orElse(optimizer);
  }

  private Optimizer settings(Optimizer inherited, Mapping keys, int depth) {
    Optimizer plain = keys.get(RATE).flatMap(rate -> rated(inherited, rate)).orElse(inherited);
    for (Hyper hyper : plain.kind().settings()) {
      Optional<Double> value =
          hyper == Hyper.DECOUPLED_DECAY ? Optional.empty() : value(hyper, keys);
      plain = value.isPresent() ? plain.with(hyper, value.get()) : plain;
    }
    refuseAmsGrad(plain.kind(), keys);
    plain = decayed(plain, keys);
    plain = keys.get("grad_clip").flatMap(OptimizerKeys::clip).map(plain::clip).orElse(plain);

    Optimizer result = plain;
    for (Setting group : keys.get("groups").flatMap(Setting::items).orElse(ImmutableList.of())) {
      if (depth == DEEPEST_GROUP || ++groups > MOST_GROUPS) {
        group.report(
            BAD_OPTIMIZER.with(
                "the optimizer's groups", "are too many, or nest too deeply", "use fewer"));
        break;
      }
      result = withGroup(result, plain, group, depth + 1);
    }
    return result;
  }

  private Optimizer withGroup(Optimizer whole, Optimizer plain, Setting group, int depth) {
    return group
        .mapping(
            keys -> {
              Optional<ImmutableList<String>> names =
                  keys.require(PARAMETERS).flatMap(Setting::names);
              Kind kind = keys.get("type").flatMap(type -> type.choice(KINDS)).orElse(plain.kind());
              Optimizer own = settings(plain.as(kind), keys, depth);
              return names.map(members -> whole.group(members, inherited -> own));
            })
        .orElse(whole);
  }

  private static Optional<Optimizer> rated(Optimizer optimizer, Setting rate) {
    if (!rate.isMapping()) {
      return rate.number(Interval.NOT_NEGATIVE).map(optimizer::rate);
    }
    Optional<Schedule> schedule = ScheduleKeys.schedule(rate);
    if (schedule.filter(OptimizerKeys::lacksBase).isPresent()) {
      rate.report(
          BAD_OPTIMIZER.with(
              rate.name(), "has no rate to start from", "add \"learning_rate\" to the schedule"));
    }
    return schedule.map(found -> optimizer.rate(0).schedule(found));
  }

  /** After a warm-up, a schedule starts from where that ends. */
  private static boolean lacksBase(Schedule schedule) {
    return (schedule instanceof Schedule.Exponential exponential && exponential.base().isEmpty())
        || (schedule instanceof Schedule.NaturalExp natural && natural.base().isEmpty())
        || (schedule instanceof Schedule.InverseTime inverse && inverse.base().isEmpty())
        || (schedule instanceof Schedule.Cosine cosine && cosine.base().isEmpty());
  }

  private static Optional<Double> value(Hyper hyper, Mapping keys) {
    return hyper.isSwitch()
        ? keys.get(hyper.label()).flatMap(Setting::bool).map(on -> on ? 1.0 : 0.0)
        : keys.number(hyper.label(), hyper.isShare() ? Interval.BELOW_ONE : Interval.NOT_NEGATIVE);
  }

  private static void refuseAmsGrad(Kind kind, Mapping keys) {
    if (kind == Kind.ADAM || kind == Kind.ADAMW) {
      keys.get("amsgrad")
          .filter(setting -> setting.bool().orElse(false))
          .ifPresent(
              setting ->
                  setting.report(
                      BAD_OPTIMIZER.with(
                          setting.name(),
                          "is unknown to Paddle 2.6.2, which may run the job",
                          "remove it")));
    }
  }

  private static Optimizer decayed(Optimizer optimizer, Mapping keys) {
    Optional<Setting> plain = keys.get("weight_decay");
    Optional<Setting> regularizer = keys.get("regularizer");
    if (optimizer.kind() != Kind.ADAMW) {
      return Mapping.either(plain, regularizer)
          .flatMap(OptimizerKeys::decay)
          .map(optimizer::decay)
          .orElse(optimizer);
    }
    Optimizer decoupled =
        plain
            .flatMap(
                setting ->
                    isNone(setting) ? Optional.of(0.0) : setting.number(Interval.NOT_NEGATIVE))
            .map(value -> optimizer.with(Hyper.DECOUPLED_DECAY, value))
            .orElse(optimizer);
    return regularizer.flatMap(OptimizerKeys::decay).map(decoupled::decay).orElse(decoupled);
  }

  private static Optional<Decay> decay(Setting setting) {
    if (isNone(setting)) {
      return Optional.of(Decay.NONE);
    }
    if (!setting.isMapping()) {
      return setting.number(Interval.NOT_NEGATIVE).map(Decay::l2);
    }
    return setting.mapping(
        keys ->
            oneOf(setting, keys, "l1", "l2")
                .flatMap(
                    term ->
                        term.number(Interval.NOT_NEGATIVE)
                            .map(term.key().equals("l1") ? Decay::l1 : Decay::l2)));
  }

  private static Optional<Clip> clip(Setting setting) {
    if (isNone(setting)) {
      return Optional.of(Clip.NONE);
    }
    if (!setting.isMapping()) {
      return setting.reject("{global_norm: 1}, {norm: 1}, {value: 1} or none");
    }
    return setting.mapping(
        keys ->
            oneOf(setting, keys, "global_norm", "norm", "value", "max")
                .flatMap(
                    limit ->
                        switch (limit.key()) {
                          case "global_norm" ->
                              limit.number(Interval.POSITIVE).map(Clip::globalNorm);
                          case "norm" -> limit.number(Interval.POSITIVE).map(Clip::norm);
                          case "value" ->
                              limit.number(Interval.POSITIVE).map(most -> Clip.value(-most, most));
                          default -> between(keys.get("min"), limit);
                        }));
  }

  private static Optional<Clip> between(Optional<Setting> min, Setting max) {
    Optional<Double> most = max.number(min.isPresent() ? Interval.ANY : Interval.POSITIVE);
    Optional<Double> least =
        min.isPresent() ? min.get().number(Interval.ANY) : most.map(value -> -value);
    if (least.isEmpty() || most.isEmpty()) {
      return Optional.empty();
    }
    return least.get() <= most.get()
        ? Optional.of(Clip.value(least.get(), most.get()))
        : max.reject("a number that is not below min");
  }

  private static Optional<Setting> oneOf(Setting owner, Mapping keys, String... choices) {
    List<Setting> stated = Stream.of(choices).flatMap(key -> keys.get(key).stream()).toList();
    if (stated.size() == 1) {
      return Optional.of(stated.get(0));
    }
    owner.report(
        BAD_OPTIMIZER.with(
            owner.name(),
            "needs exactly one of " + String.join(", ", choices),
            "state one of them"));
    return Optional.empty();
  }

  private static boolean isNone(Setting setting) {
    return setting.isEmpty()
        || (setting.node() instanceof ScalarNode word
            && Ascii.equalsIgnoreCase(word.getValue().strip(), "none"));
  }
}
