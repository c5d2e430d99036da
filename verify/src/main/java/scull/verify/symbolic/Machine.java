package scull.verify.symbolic;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Maps;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import scull.ir.Attribute;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Slot;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.BasicOps;
import scull.ir.op.DataNorm;
import scull.ir.op.DataOps;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;
import scull.ir.shape.MergedAdam;

/** Runs the ops of one program on terms in place of tensors. */
public final class Machine {

  private final Side side;
  private final String file;
  private final Program program;
  private final Surroundings surroundings;
  private final Bodies bodies;
  private final Lookups lookups;
  private final Guards guards;
  private final Map<String, Var> declarations;
  private final Map<String, Term> values;
  private final Map<String, Site> writers;
  private @Nullable ShapedOps shaped;

  public Machine(Side side, String file, Program program, Surroundings surroundings) {
    this.side = side;
    this.file = file;
    this.program = program;
    this.surroundings = surroundings;
    this.bodies = new Bodies(program, side);
    this.lookups = new Lookups(side);
    this.guards = new Guards(side);
    int expected = program.root().vars().size();
    this.declarations = Maps.newHashMapWithExpectedSize(expected);
    this.values = Maps.newHashMapWithExpectedSize(expected);
    this.writers = Maps.newLinkedHashMapWithExpectedSize(expected);
    program
        .blocks()
        .forEach(block -> block.vars().forEach(var -> declarations.putIfAbsent(var.name(), var)));
  }

  /** A program that has run with nothing set beforehand, as a startup program does. */
  public static Machine started(Side side, String file, Program program) {
    Machine machine = new Machine(side, file, program, name -> side.terms().unset());
    machine.run(0);
    return machine;
  }

  /** The variables that a program marks as fed, or fills from a reader. */
  public static ImmutableSet<String> feeds(Program program) {
    return Stream.concat(
            program.root().vars().stream().filter(var -> var.is(Var.Flag.FEED)).map(Var::name),
            program.root().ops().stream()
                .filter(op -> op.type().equals(DataOps.FEED) || op.type().equals(DataOps.READ))
                .flatMap(op -> op.outputNames().stream()))
        .collect(toImmutableSet());
  }

  /** Call this before any op runs, on each side of a comparison. */
  public void follow(ShapedOps.Rules rules) {
    shaped = new ShapedOps(this, side, rules);
  }

  public String file() {
    return file;
  }

  public Lookups lookups() {
    return lookups;
  }

  public Guards guards() {
    return guards;
  }

  public Optional<Var> var(String name) {
    return Optional.ofNullable(declarations.get(name));
  }

  public Optional<TensorType> tensor(String name) {
    return var(name).flatMap(Var::tensor);
  }

  /** The op that last wrote each variable. */
  public Map<String, Site> writers() {
    return Collections.unmodifiableMap(writers);
  }

  /** Where to point for a variable: at its last writer, or else at the file. */
  public String placeOf(String name) {
    Site writer = writers.get(name);
    return writer == null ? file : writer.describe();
  }

  public Term value(String name) {
    Term value = values.get(name);
    return value == null ? surroundings.entry(name) : value;
  }

  public Term read(Site site, String name) {
    Term value = value(name);
    surroundings.reads(site, name, value);
    return value;
  }

  public List<Term> read(Site site, List<String> names) {
    List<Term> found = new ArrayList<>(names.size());
    for (String name : names) {
      found.add(name.equals(Var.EMPTY) ? side.terms().unset() : read(site, name));
    }
    return found;
  }

  public void write(Site site, String name, Term value) {
    Term kept = surroundings.writes(site, name, value);
    side.made(kept, site, name);
    values.put(name, kept);
    writers.put(name, site);
  }

  /** Sets a variable from outside the program. */
  public void receive(String name, Term value) {
    values.put(name, value);
  }

  public List<Site> sites(int block) {
    return Site.ofBlock(file, program, block);
  }

  public void run(int block) {
    sites(block).forEach(this::run);
  }

  public void run(Site site) {
    if (!movesData(site.op())
        && !runsSpeedOp(site)
        && !surroundings.runs(this, site)
        && !(shaped != null && shaped.runs(site))
        && !copiesOrAdds(site)
        && !lookups.runs(this, site)
        && !guards.runs(this, site)) {
      call(site);
    }
  }

  private boolean runsSpeedOp(Site site) {
    Op op = site.op();
    if (op.type().equals(MergedAdam.TYPE)) {
      List<Op> updates = SpeedOps.updates(op, Dataflow.of(program));
      updates.forEach(update -> run(new Site(file, site.block(), site.index(), update)));
      return !updates.isEmpty();
    }
    if (SpeedOps.addsToDense(op, program)) {
      List<Term> all = read(site, op.inputNames()).stream().map(lookups::asDense).toList();
      write(site, op.outputNames().get(0), side.terms().sum(all));
      return true;
    }
    return op.type().equals(BasicOps.SHARE)
        && SpeedOps.sharesSafely(site, Dataflow.of(program))
        && shaped != null
        && shaped.shares(site);
  }

  /** What such an op fills counts as fed. */
  private static boolean movesData(Op op) {
    return switch (op.type()) {
      case DataOps.FEED, DataOps.FETCH, DataOps.READ -> true;
      default -> op.type().endsWith("_reader");
    };
  }

  private boolean copiesOrAdds(Site site) {
    Op op = site.op();
    boolean known =
        op.type().equals("assign") || BasicOps.isSum(op) || op.type().equals("grad_add");
    if (!known || op.inputNames().isEmpty() || op.outputNames().size() != 1) {
      return false;
    }
    write(site, op.outputNames().get(0), side.terms().sum(read(site, op.inputNames())));
    return true;
  }

  private void call(Site site) {
    Op op = site.op();
    Map<String, List<Term>> inputs = new TreeMap<>();
    for (Slot slot : op.inputs()) {
      if (!slot.arguments().isEmpty()) {
        inputs.put(slot.name(), read(site, slot.arguments()));
      }
    }
    for (Attribute attribute : op.referringAttributes()) {
      if (attribute.value() instanceof Value.VarRef one) {
        inputs.put(attribute.name(), List.of(read(site, one.name())));
      } else if (attribute.value() instanceof Value.VarRefs many) {
        inputs.put(attribute.name(), read(site, many.names()));
      }
    }
    boolean opaque = !OpTraits.isPure(op) && Optimizer.of(op).isEmpty();
    Set<String> inner = opaque ? addHiddenInputs(site, inputs) : Set.of();
    String draw =
        opaque || OpTraits.has(op, OpTraits.Trait.RANDOM)
            ? op.outputNames().stream().filter(side::isUsersName).sorted().findFirst().orElse("")
            : "";
    List<Term.Arity> arities = new ArrayList<>(inputs.size());
    List<Term> arguments = new ArrayList<>();
    inputs.forEach(
        (slot, terms) -> {
          arities.add(new Term.Arity(slot, terms.size()));
          arguments.addAll(terms);
        });
    Term.Call head = new Term.Call(op.type(), arities, side.terms().settings(op), draw);
    Term call = side.terms().call(head, arguments, op);
    if (opaque) {
      side.ran(call, site);
    }
    for (Slot slot : op.outputs()) {
      for (int index = 0; index < slot.arguments().size(); index++) {
        String name = slot.arguments().get(index);
        // The CPU kernel of data_norm's gradient lists the statistics as outputs, but leaves them
        // be.
        boolean untouched =
            DataNorm.isGradient(op)
                && slot.name().startsWith("Batch")
                && !slot.name().contains("@");
        if (!name.equals(Var.EMPTY) && !untouched) {
          write(
              site,
              name,
              lookups.simplify(this, op, side.terms().result(call, slot.name(), index)));
        }
      }
    }
    inner.forEach(name -> write(site, name, side.terms().result(call, name, -1)));
  }

  /**
   * An unknown op, a branch or a loop may leave an output as it was, so it reads that too.
   *
   * @return what its blocks write
   */
  private Set<String> addHiddenInputs(Site site, Map<String, List<Term>> inputs) {
    Set<String> reads = new TreeSet<>();
    Set<String> writes = new TreeSet<>();
    List<Term> texts = new ArrayList<>();
    for (int block : site.op().subBlocks()) {
      Bodies.Body body = bodies.of(block);
      texts.add(body.text());
      reads.addAll(body.reads());
      writes.addAll(body.writes());
    }
    inputs.put("(blocks)", texts);
    inputs.put("(outer)", read(site, List.copyOf(reads)));
    inputs.put(
        "(replaced)",
        Stream.concat(site.op().outputNames().stream(), writes.stream())
            .filter(side::isUsersName)
            .sorted()
            .map(this::value)
            .toList());
    return writes;
  }
}
