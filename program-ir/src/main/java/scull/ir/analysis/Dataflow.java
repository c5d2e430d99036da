package scull.ir.analysis;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.op.OpTraits;

/**
 * Which op of block 0 writes each value, and which ops read it. A variable may be written many
 * times, so a value is a {@link Definition}. An op with sub-blocks reads and writes whatever its
 * blocks do outside themselves. Ops are named by their position.
 */
public final class Dataflow {
  /** Stands for the writer of a value that exists before the first op runs. */
  public static final int ENTRY = -1;

  /** One version of a variable. */
  public record Definition(String name, int writer) {}

  /** Why one op must run before another. */
  public enum Hazard {
    READ_AFTER_WRITE,
    WRITE_AFTER_READ,
    WRITE_AFTER_WRITE
  }

  /** An earlier op that must stay ahead, because of the named variable. */
  public record Dependency(int op, Hazard hazard, String name) {}

  /** An op that reads a variable as it was when the block began. */
  record EntryRead(int op, String name) {}

  /** What block 0 does with one name. */
  private static final class Usage {
    final @Nullable Var declaration;
    final Positions writers = new Positions();
    final Positions readers = new Positions();

    Usage(@Nullable Var declaration) {
      this.declaration = declaration;
    }
  }

  private static final Usage UNUSED = new Usage(null);

  private final Program program;
  private final ImmutableList<Op> ops;
  private final Map<String, Usage> usages;
  private final List<EntryRead> entryReads = new ArrayList<>();

  /** For the few ops that do more than their slots say. */
  private final @Nullable Effects[] widerEffects;

  private boolean declaresAll = true;

  /** The analysis of a program, which passes and checks share. */
  public static Dataflow of(Program program) {
    return program.analysis(Dataflow.class, Dataflow::new);
  }

  private Dataflow(Program program) {
    this.program = program;
    this.ops = program.root().ops();
    this.widerEffects = new Effects[ops.size()];
    this.usages = Maps.newHashMapWithExpectedSize(program.root().vars().size());
    for (Var var : program.root().vars()) {
      usages.put(var.name(), new Usage(var));
    }
    Effects[] ofBlocks = Effects.ofBlocks(program);
    for (int index = 0; index < widerEffects.length; index++) {
      add(index, ofBlocks);
    }
  }

  private void add(int index, Effects[] ofBlocks) {
    Op op = ops.get(index);
    if (Effects.exceedSlots(op, ofBlocks)) {
      widerEffects[index] = Effects.of(op, ofBlocks);
    }
    List<String> reads = reads(index).asList();
    List<String> writes = writes(index).asList();
    for (int i = 0, count = reads.size(); i < count; i++) {
      Usage usage = mentioned(reads.get(i));
      if (usage.readers.append(index) && usage.writers.size() == 0) {
        entryReads.add(new EntryRead(index, reads.get(i)));
      }
    }
    for (int i = 0, count = writes.size(); i < count; i++) {
      mentioned(writes.get(i)).writers.append(index);
    }
  }

  private Usage mentioned(String name) {
    Usage usage = usages.get(name);
    if (usage == null) {
      declaresAll = false;
      usage = new Usage(null);
      usages.put(name, usage);
    }
    return usage;
  }

  private Usage usage(String name) {
    return usages.getOrDefault(name, UNUSED);
  }

  /** Whether block 0 declares all that its ops read and write. */
  boolean declaresAll() {
    return declaresAll;
  }

  List<EntryRead> entryReads() {
    return entryReads;
  }

  public Program program() {
    return program;
  }

  public Scopes scopes() {
    return Scopes.of(program);
  }

  public int size() {
    return widerEffects.length;
  }

  public Op op(int index) {
    return ops.get(index);
  }

  /** The declaration that block 0 sees. */
  public Optional<Var> var(String name) {
    return Optional.ofNullable(usage(name).declaration);
  }

  public Optional<TensorType> tensor(String name) {
    Var var = usage(name).declaration;
    return var == null ? Optional.empty() : var.tensor();
  }

  public boolean isPersistable(String name) {
    Var var = usage(name).declaration;
    return var != null && var.persistable();
  }

  public boolean isFeed(String name) {
    Var var = usage(name).declaration;
    return var != null && var.is(Var.Flag.FEED);
  }

  public ImmutableSet<String> reads(int op) {
    Effects wider = widerEffects[op];
    return wider == null ? op(op).distinctInputs() : wider.reads();
  }

  public ImmutableSet<String> writes(int op) {
    Effects wider = widerEffects[op];
    return wider == null ? op(op).distinctOutputs() : wider.writes();
  }

  /** What an op reads or writes. */
  public Set<String> uses(int op) {
    return Sets.union(reads(op), writes(op));
  }

  /**
   * The variables that an op needs. A branch, a loop or an unknown op may keep an output, or add to
   * it.
   */
  public Set<String> needs(int op) {
    return OpTraits.isPure(op(op)) ? reads(op) : uses(op);
  }

  /** Every op that writes the variable, in order. */
  public List<Integer> writers(String name) {
    return usage(name).writers;
  }

  /** Every op that reads any version of the variable, in order. */
  public List<Integer> readers(String name) {
    return usage(name).readers;
  }

  /** The version of the variable that holds just before an op runs. */
  public Definition before(int op, String name) {
    return new Definition(name, usage(name).writers.lastBelow(op, ENTRY));
  }

  /** The version that holds when the block ends. */
  public Definition atExit(String name) {
    return before(size(), name);
  }

  /** The ops that read this version, in order. */
  public List<Integer> readers(Definition value) {
    Usage usage = usage(value.name());
    int last = usage.writers.firstAbove(value.writer(), size());
    return usage.readers.between(value.writer() + 1, last);
  }

  /** The ops that read a variable as it was when the block began, in order. */
  public List<Integer> entryReaders(String name) {
    return readers(new Definition(name, ENTRY));
  }

  /** The earlier ops that must stay ahead of this one. Any order that respects these is equal. */
  public List<Dependency> dependencies(int op) {
    List<Dependency> found = new ArrayList<>();
    for (String name : reads(op)) {
      int writer = usage(name).writers.lastBelow(op, ENTRY);
      if (writer != ENTRY) {
        found.add(new Dependency(writer, Hazard.READ_AFTER_WRITE, name));
      }
    }
    for (String name : writes(op)) {
      Usage usage = usage(name);
      int writer = usage.writers.lastBelow(op, ENTRY);
      if (writer != ENTRY) {
        found.add(new Dependency(writer, Hazard.WRITE_AFTER_WRITE, name));
      }
      for (int reader : usage.readers.between(writer + 1, op - 1)) {
        found.add(new Dependency(reader, Hazard.WRITE_AFTER_READ, name));
      }
    }
    return found;
  }

  /** Whether a dense tensor has a value between steps: one that is set at the start, or read. */
  public boolean carries(Var var, Dataflow startup) {
    return var.persistable()
        && var.type().kind() == VarType.Kind.LOD_TENSOR
        && (!startup.writers(var.name()).isEmpty() || !entryReaders(var.name()).isEmpty());
  }

  /** Whether any op reads or writes the variable. */
  public boolean isMentioned(String name) {
    Usage usage = usage(name);
    return usage.readers.size() + usage.writers.size() > 0;
  }

  /** Whether a random op writes the variable. */
  public boolean isDrawn(String name) {
    return writers(name).stream().anyMatch(op -> OpTraits.has(op(op), OpTraits.Trait.RANDOM));
  }

  /** The given ops, with every op whose results they need. */
  public BitSet withSources(BitSet given) {
    BitSet needed = (BitSet) given.clone();
    for (int op = needed.previousSetBit(size()); op >= 0; op = needed.previousSetBit(op - 1)) {
      forEachSource(op, needed::set);
    }
    return needed;
  }

  /**
   * The ops that compute a variable's last version, in order, in time that depends on them alone.
   */
  public List<Integer> sourcesOf(String name) {
    TreeSet<Integer> needed = new TreeSet<>(List.of(atExit(name).writer()));
    needed.remove(ENTRY);
    for (Integer op = needed.lower(size()); op != null; op = needed.lower(op)) {
      forEachSource(op, needed::add);
    }
    return List.copyOf(needed);
  }

  private void forEachSource(int op, IntConsumer action) {
    for (String name : needs(op)) {
      int writer = usage(name).writers.lastBelow(op, ENTRY);
      if (writer != ENTRY) {
        action.accept(writer);
      }
    }
  }

  /** The ops that write the last versions of these variables. */
  public BitSet lastWriters(Collection<String> names) {
    BitSet found = new BitSet();
    for (String name : names) {
      int writer = atExit(name).writer();
      if (writer != ENTRY) {
        found.set(writer);
      }
    }
    return found;
  }
}
