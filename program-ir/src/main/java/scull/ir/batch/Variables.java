package scull.ir.batch;

import com.google.common.collect.ImmutableList;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.analysis.Scopes;

/** What is known of each variable, at one point of a walk. */
final class Variables {
  /** Above Paddle's own limit. It keeps the work for one op bounded. */
  static final int MOST_AXES = 16;

  /** A variable, by the block that declares it. */
  record Key(int block, String name) {}

  private final Scopes scopes;
  private final Map<Key, Fact> facts = new HashMap<>();
  private final Deque<Map<Key, Optional<Fact>>> journals = new ArrayDeque<>();
  private final OptionalLong declaredBatch;

  /** The data's reader lays every feed's samples along its first axis, whatever is declared. */
  Variables(Dataflow flow) {
    this.scopes = flow.scopes();
    long declared = 0;
    for (Var var : flow.program().root().vars()) {
      TensorType type = var.tensor().orElse(null);
      if (var.is(Var.Flag.FEED) && type != null && type.rank() > 0) {
        Key key = new Key(0, var.name());
        List<Extent> shape = declared(key).extents();
        boolean hasSteps = type.lodLevel() > 0;
        shape.set(0, hasSteps ? Extent.of(Count.steps(key, Extent.SAMPLES)) : Extent.SAMPLES);
        facts.put(key, new Fact(ImmutableList.copyOf(shape), Content.Values.ANY, Scaling.CONSTANT));
        declared = hasSteps ? declared : Math.max(declared, type.shape().get(0));
      }
    }
    this.declaredBatch = declared > 0 ? OptionalLong.of(declared) : OptionalLong.empty();
  }

  /** The size of a batch, if a feed states one. */
  OptionalLong declaredBatch() {
    return declaredBatch;
  }

  Key key(int block, String name) {
    return new Key(block == 0 ? 0 : Math.max(0, scopes.declaringBlock(block, name)), name);
  }

  Optional<Var> declaration(Key key) {
    return scopes.find(key.block(), key.name());
  }

  /** Empty until a feed or an op has set it, unless it is stored. */
  Optional<Fact> find(Key key) {
    Fact fact = facts.get(key);
    return fact != null
        ? Optional.of(fact)
        : declaration(key).filter(Var::persistable).map(stored -> declared(key));
  }

  Fact get(Key key) {
    Fact fact = facts.get(key);
    return fact != null ? fact : declared(key);
  }

  void set(Key key, Fact fact) {
    Map<Key, Optional<Fact>> journal = journals.peek();
    if (journal != null) {
      journal.computeIfAbsent(key, this::find);
    }
    facts.put(key, fact);
  }

  /** Runs ops, and gives each variable that they set, with what it held before. */
  Map<Key, Optional<Fact>> changesOf(Runnable ops) {
    Map<Key, Optional<Fact>> changes = new LinkedHashMap<>();
    journals.push(changes);
    try {
      ops.run();
    } finally {
      journals.pop();
    }
    Map<Key, Optional<Fact>> outer = journals.peek();
    if (outer != null) {
      changes.forEach(outer::putIfAbsent);
    }
    return changes;
  }

  /** The variable as it is declared, if it has nothing to do with the batch. */
  Fact declared(Key key) {
    Optional<Var> var = declaration(key);
    List<Long> lengths = var.flatMap(Var::tensor).map(TensorType::shape).orElse(ImmutableList.of());
    ImmutableList.Builder<Extent> shape = ImmutableList.builder();
    for (int axis = 0; axis < Math.min(lengths.size(), MOST_AXES); axis++) {
      long length = lengths.get(axis);
      shape.add(length < 0 ? Extent.of(Size.unknown(key, axis)) : Extent.of(length));
    }
    return new Fact(
        shape.build(),
        Content.Values.ANY,
        var.filter(Var::persistable).isPresent() ? Scaling.STORED : Scaling.CONSTANT);
  }

  /**
   * A result that no rule follows. The guess at its batch only settles whether a loss that is not
   * exact anyway is weighed as a mean or as a sum.
   */
  Fact guessed(Key key, Scaling scaling) {
    List<Extent> shape = declared(key).extents();
    for (int axis = 0; axis < shape.size(); axis++) {
      if (!shape.get(axis).isKnown() || shape.get(axis).is(declaredBatch.orElse(-1))) {
        shape.set(axis, Extent.SAMPLES);
        break;
      }
    }
    return new Fact(ImmutableList.copyOf(shape), Content.Values.ANY, scaling);
  }
}
