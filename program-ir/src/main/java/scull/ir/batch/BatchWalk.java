package scull.ir.batch;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.analysis.Dataflow;

/** Follows ops in order, through branches and loops, with the rule of each. */
final class BatchWalk {
  private static final String BRANCH = "conditional_block";
  private static final String LOOP = "while";
  private static final String STEPS = "recurrent";

  static final ImmutableList<String> CONTROL_TYPES = ImmutableList.of(BRANCH, LOOP, STEPS);

  /** Loops are visited until nothing changes. This keeps the work linear even when they nest. */
  private static final int VISITS_PER_OP = 64;

  private final Dataflow flow;
  private final Variables variables;
  private final List<Total> totals = new ArrayList<>();
  private final Map<String, Guards.Guard> guards = new LinkedHashMap<>();
  private long visitsLeft;
  private boolean hidesTotal;

  /** The op of block 0 that is being followed. */
  private int root;

  BatchWalk(Dataflow flow) {
    this.flow = flow;
    this.variables = new Variables(flow);
    this.visitsLeft =
        VISITS_PER_OP
            * flow.program().blocks().stream().mapToLong(block -> block.ops().size()).sum();
  }

  void visit(int index) {
    root = index;
    visit(flow.op(index), new Site.Place(0, index));
  }

  Fact fact(String name) {
    return variables.get(variables.key(0, name));
  }

  /** Those of block 0, in order. */
  List<Total> totals() {
    return totals;
  }

  Guards guards() {
    return new Guards(ImmutableMap.copyOf(guards));
  }

  /** Whether a branch or a loop takes a total. */
  boolean hidesTotal() {
    return hidesTotal;
  }

  private void visit(Op op, Site.Place place) {
    visitsLeft--;
    int at = root;
    Function<String, Cause> blame =
        how -> new Cause(at, place.block() == 0 ? how : "runs " + op.type() + ", which " + how);
    if (!op.subBlocks().isEmpty()) {
      new Body(op, place, blame).follow();
      return;
    }
    Optional<Total> total = new Site(op, place, variables, blame).apply(Rules.of(op));
    if (place.block() == 0) {
      total.ifPresent(totals::add);
      guard(op, total.isPresent());
    } else {
      hidesTotal |= total.isPresent();
    }
  }

  /** A skipped op's results get their declared shapes, with 0 for each unknown extent. */
  private void guard(Op op, boolean takesTotal) {
    Optional<String> input = op.distinctInputs().stream().filter(this::isSelected).findFirst();
    if (input.isEmpty()) {
      return;
    }
    List<String> followed =
        op.outputNames().stream().filter(name -> fact(name).scaling().tie() == null).toList();
    boolean isZeroWithout =
        followed.stream()
            .allMatch(name -> takesTotal ? !isOpen(name) : isSelected(name) && isOpen(name));
    if (isZeroWithout && flow.writers(input.get()).size() == 1) {
      followed.stream()
          .filter(name -> flow.writers(name).size() == 1)
          .forEach(name -> guards.put(name, new Guards.Guard(op.type(), input.get())));
    }
  }

  private boolean isSelected(String name) {
    return fact(name).shape().stream().anyMatch(Extent::isSelected);
  }

  private boolean isOpen(String name) {
    return flow.tensor(name).filter(type -> !type.shape().contains(TensorType.UNKNOWN)).isEmpty();
  }

  /** An op that runs blocks. */
  private final class Body {
    private final Op op;
    private final Site.Place place;
    private final Function<String, Cause> blame;
    private final int block;
    private final Set<Variables.Key> written = new LinkedHashSet<>();

    Body(Op op, Site.Place place, Function<String, Cause> blame) {
      this.op = op;
      this.place = place;
      this.blame = blame;
      this.block = op.subBlocks().get(0);
    }

    void follow() {
      try {
        Tie.unless(op.subBlocks().size() == 1, Tie.UNKNOWN);
        switch (op.type()) {
          case BRANCH -> branch();
          case LOOP -> loop();
          case STEPS -> steps();
          default -> throw new Tie(Tie.UNKNOWN);
        }
      } catch (Tie tie) {
        Scaling tied = Scaling.STORED.tiedBy(blame.apply(tie.how));
        (place.block() == 0 ? flow.writes(root) : op.distinctOutputs())
            .forEach(name -> written.add(outer(name)));
        written.forEach(key -> variables.set(key, variables.guessed(key, tied)));
        if (place.block() != 0) {
          // What else its blocks write is not known here.
          throw tie;
        }
      }
    }

    private void branch() {
      List<Fact> conditions = facts("Cond");
      runOrSkip();
      steer(conditions);
    }

    private void loop() {
      List<Fact> conditions = new ArrayList<>(facts("Condition"));
      boolean changes = true;
      while (changes) {
        changes = runOrSkip();
      }
      conditions.addAll(facts("Condition"));
      steer(conditions);
    }

    /** Runs its block once for each entry along the first axis of its inputs. */
    private void steps() {
      Extent steps = Extent.ONE;
      for (String name : op.input("inputs")) {
        Fact input = variables.get(outer(name));
        steps = input.extent(0).workedAlong();
        variables.set(
            inner(name),
            new Fact(
                input.shape().subList(1, input.rank()), input.content().moved(), input.scaling()));
      }
      List<Fact> starts = facts("initial_states");
      List<String> before = op.texts("ex_states");
      List<String> after = op.texts("states");
      Tie.unless(starts.size() == before.size() && before.size() == after.size(), Tie.UNKNOWN);
      for (int state = 0; state < starts.size(); state++) {
        variables.set(inner(before.get(state)), starts.get(state));
      }
      boolean changes = true;
      while (changes) {
        changes = runOrSkip();
        for (int state = 0; state < starts.size(); state++) {
          Variables.Key key = inner(before.get(state));
          changes |= merge(key, variables.get(key), variables.get(inner(after.get(state))));
        }
      }
      for (String name : op.output("outputs")) {
        Fact step = variables.get(inner(name));
        variables.set(
            outer(name),
            new Fact(
                ImmutableList.<Extent>builder().add(steps).addAll(step.shape()).build(),
                step.content().moved(),
                step.scaling()));
      }
    }

    /** Leaves what holds whether or not the block runs. Gives whether that is news outside it. */
    private boolean runOrSkip() {
      List<Op> ops = flow.program().blocks().get(block).ops();
      Tie.unless(visitsLeft > 0, Tie.UNKNOWN);
      Map<Variables.Key, Optional<Fact>> earlier =
          variables.changesOf(
              () -> {
                for (int index = 0; index < ops.size(); index++) {
                  visit(ops.get(index), new Site.Place(block, index));
                }
              });
      boolean changes = false;
      for (Map.Entry<Variables.Key, Optional<Fact>> entry : earlier.entrySet()) {
        Variables.Key key = entry.getKey();
        if (key.block() < block) {
          written.add(key);
          Optional<Fact> before = entry.getValue();
          changes |= before.isEmpty() || merge(key, before.get(), variables.get(key));
        }
      }
      return changes;
    }

    private boolean merge(Variables.Key key, Fact before, Fact after) {
      Scaling scaling = Scaling.sum(List.of(before, after), blame);
      Fact merged;
      try {
        merged = ChoiceRules.either(before, after, List.of(place, key)).with(scaling);
      } catch (Tie tie) {
        merged =
            before.varies() || after.varies()
                ? variables.guessed(key, scaling.tiedBy(blame.apply(tie.how)))
                : variables.declared(key).with(scaling);
      }
      variables.set(key, merged);
      // A tie is final, and the guesses that follow it need not settle.
      return !merged.equals(before) && before.scaling().tie() == null;
    }

    private void steer(List<Fact> conditions) {
      for (Variables.Key key : written) {
        Fact fact = variables.get(key);
        Scaling scaling = fact.scaling();
        for (Fact condition : conditions) {
          scaling =
              condition.varies()
                  ? scaling.blaming(condition.scaling()).tiedBy(blame.apply(Tie.BRANCHES))
                  : scaling.steeredBy(condition.scaling(), blame);
        }
        variables.set(key, fact.with(scaling));
      }
    }

    private List<Fact> facts(String slot) {
      return op.input(slot).stream().map(name -> variables.get(outer(name))).toList();
    }

    private Variables.Key outer(String name) {
      return variables.key(place.block(), name);
    }

    private Variables.Key inner(String name) {
      return variables.key(block, name);
    }
  }
}
