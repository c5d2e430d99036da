package scull.train;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import java.util.Collection;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.UnaryOperator;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;

/**
 * How weights follow their gradients. It is immutable: each call gives a changed copy. Formulas and
 * defaults are those of the class in {@code paddle.optimizer}.
 *
 * <pre>{@code
 * Optimizer.adam(0.01)
 *     .with(Hyper.LAZY_MODE, true)
 *     .clip(Clip.globalNorm(5))
 *     .group(List.of("out.w"), group -> group.decay(Decay.l2(1e-4)));
 * }</pre>
 *
 * A value that is out of range throws {@link UsageException} from the call at fault.
 */
public final class Optimizer {
  private static final DiagnosticType NO_SUCH_SETTING =
      DiagnosticType.error("optimizer-setting", "%s has no setting %s", "it has %3$s");

  /** The formula of a step. */
  public enum Kind {
    SGD(ImmutableMap.of()),
    MOMENTUM(
        ImmutableMap.of(Hyper.MOMENTUM, 0.9, Hyper.USE_NESTEROV, 0.0, Hyper.RESCALE_GRAD, 1.0)),
    ADAGRAD(ImmutableMap.of(Hyper.EPSILON, 1e-6, Hyper.INITIAL_ACCUMULATOR_VALUE, 0.0)),
    RMSPROP(
        ImmutableMap.of(
            Hyper.RHO, 0.95, Hyper.EPSILON, 1e-6, Hyper.MOMENTUM, 0.0, Hyper.CENTERED, 0.0)),
    ADAM(
        ImmutableMap.of(
            Hyper.BETA1, 0.9, Hyper.BETA2, 0.999, Hyper.EPSILON, 1e-8, Hyper.LAZY_MODE, 0.0)),
    ADAMW(changed(ADAM.defaults, Hyper.DECOUPLED_DECAY, 0.01));

    private final ImmutableMap<Hyper, Double> defaults;

    Kind(ImmutableMap<Hyper, Double> own) {
      this.defaults = changed(own, Hyper.RATE_FACTOR, 1);
    }

    /** Such as {@code adamw}, which is also the type of its op. */
    public String label() {
      return name().toLowerCase(Locale.ROOT);
    }

    /** The settings that it has. */
    public ImmutableSet<Hyper> settings() {
      return defaults.keySet();
    }
  }

  record Group(ImmutableSet<String> parameters, UnaryOperator<Optimizer> change) {}

  /** Which parameters it trains, and which of them differently. */
  record Reach(Optional<ImmutableSet<String>> only, ImmutableList<Group> groups) {
    static final Reach ALL = new Reach(Optional.empty(), ImmutableList.of());
  }

  private final Kind kind;
  private final ImmutableMap<Hyper, Double> settings;
  final Rate rate;
  final Decay decay;
  final Clip clip;
  final Reach reach;

  private Optimizer(
      Kind kind,
      ImmutableMap<Hyper, Double> settings,
      Rate rate,
      Decay decay,
      Clip clip,
      Reach reach) {
    this.kind = kind;
    this.settings = settings;
    this.rate = rate;
    this.decay = decay;
    this.clip = clip;
    this.reach = reach;
  }

  public static Optimizer of(Kind kind, double rate) {
    return new Optimizer(
        kind, kind.defaults, new Rate(rate, Optional.empty()), Decay.NONE, Clip.NONE, Reach.ALL);
  }

  public static Optimizer sgd(double rate) {
    return of(Kind.SGD, rate);
  }

  public static Optimizer momentum(double rate, double momentum) {
    return of(Kind.MOMENTUM, rate).with(Hyper.MOMENTUM, momentum);
  }

  public static Optimizer adagrad(double rate) {
    return of(Kind.ADAGRAD, rate);
  }

  public static Optimizer rmsProp(double rate) {
    return of(Kind.RMSPROP, rate);
  }

  public static Optimizer adam(double rate) {
    return of(Kind.ADAM, rate);
  }

  public static Optimizer adamW(double rate) {
    return of(Kind.ADAMW, rate);
  }

  public Kind kind() {
    return kind;
  }

  /** Another formula with its own defaults and no decay, under the same rate and clipping. */
  public Optimizer as(Kind other) {
    return other == kind
        ? this
        : new Optimizer(other, other.defaults, rate, Decay.NONE, clip, reach)
            .with(Hyper.RATE_FACTOR, get(Hyper.RATE_FACTOR));
  }

  public Optimizer with(Hyper setting, double value) {
    if (!settings.containsKey(setting)) {
      throw new UsageException(
          NO_SUCH_SETTING.with(
              kind.label(),
              setting,
              Wording.list(settings.keySet().stream().map(Hyper::name).toList())));
    }
    return new Optimizer(
        kind, changed(settings, setting, setting.require(value)), rate, decay, clip, reach);
  }

  public Optimizer with(Hyper setting, boolean on) {
    return with(setting, on ? 1 : 0);
  }

  /** A constant rate of its own, in place of any schedule. */
  public Optimizer rate(double value) {
    return withRate(new Rate(value, Optional.empty()));
  }

  /** Lets the rate follow the job's global step. A schedule with no base starts from the rate. */
  public Optimizer schedule(Schedule schedule) {
    return withRate(new Rate(rate.start, Optional.of(schedule)));
  }

  public Optimizer decay(Decay value) {
    return new Optimizer(kind, settings, rate, requireNonNull(value), clip, reach);
  }

  public Optimizer clip(Clip value) {
    return new Optimizer(kind, settings, rate, decay, requireNonNull(value), reach);
  }

  /** Leaves every other parameter as it is. */
  public Optimizer only(Collection<String> parameters) {
    return withReach(new Reach(Optional.of(ImmutableSet.copyOf(parameters)), reach.groups()));
  }

  /**
   * Trains some parameters differently.
   *
   * @param change gets the finished optimizer without its groups, and may add groups of its own
   */
  public Optimizer group(Collection<String> parameters, UnaryOperator<Optimizer> change) {
    Group group = new Group(ImmutableSet.copyOf(parameters), requireNonNull(change));
    return withReach(
        new Reach(
            reach.only(),
            ImmutableList.<Group>builder().addAll(reach.groups()).add(group).build()));
  }

  double get(Hyper setting) {
    return requireNonNull(settings.get(setting));
  }

  Optimizer withReach(Reach value) {
    return new Optimizer(kind, settings, rate, decay, clip, value);
  }

  private Optimizer withRate(Rate value) {
    return new Optimizer(kind, settings, value, decay, clip, reach);
  }

  private static ImmutableMap<Hyper, Double> changed(
      Map<Hyper, Double> settings, Hyper setting, double value) {
    return ImmutableMap.<Hyper, Double>builder()
        .putAll(settings)
        .put(setting, value)
        .buildKeepingLast();
  }
}
