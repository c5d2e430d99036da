package scull.ir.analysis;

import com.google.common.base.Suppliers;
import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.op.OpTraits;
import scull.ir.op.RemoteOps;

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

  private record Effects(ImmutableSet<String> reads, ImmutableSet<String> writes) {}

  /** Weak keys compare by identity, so a look-up never hashes a whole program. */
  private static final Cache<Program, Dataflow> CACHE =
      CacheBuilder.newBuilder().weakKeys().softValues().concurrencyLevel(1).maximumSize(16).build();

  private final Program program;
  private final Scopes scopes;
  private final Supplier<Boolean> declaresAll = Suppliers.memoize(this::findsAllDeclared);
  private final List<Effects> effects = new ArrayList<>();
  private final Map<String, List<Integer>> writers;
  private final Map<String, List<Integer>> readers;

  /** The analysis of a program, which passes and checks share. */
  public static Dataflow of(Program program) {
    Dataflow flow = CACHE.getIfPresent(program);
    if (flow == null) {
      // Not computed under the cache's lock, which would make threads wait for each other.
      flow = new Dataflow(program);
      CACHE.put(program, flow);
    }
    return flow;
  }

  private Dataflow(Program program) {
    this.program = program;
    this.scopes = new Scopes(program);
    this.writers = Maps.newHashMapWithExpectedSize(program.root().vars().size());
    this.readers = Maps.newHashMapWithExpectedSize(program.root().vars().size());
    // An op only runs blocks after its own, so going backwards meets inner blocks first.
    Effects[] ofBlocks = new Effects[program.blocks().size()];
    for (int index = ofBlocks.length - 1; index > 0; index--) {
      ofBlocks[index] = outerEffects(program.blocks().get(index), ofBlocks);
    }
    for (Op op : program.root().ops()) {
      Integer index = effects.size();
      Effects found = effectsOf(op, ofBlocks);
      effects.add(found);
      found
          .reads()
          .forEach(name -> readers.computeIfAbsent(name, n -> new ArrayList<>(2)).add(index));
      found
          .writes()
          .forEach(name -> writers.computeIfAbsent(name, n -> new ArrayList<>(1)).add(index));
    }
  }

  private static Effects effectsOf(Op op, Effects[] ofBlocks) {
    List<String> reads = op.inputNames();
    List<String> writes = op.outputNames();
    if (op.type().equals(RemoteOps.PUSH)) {
      reads.addAll(writes);
    }
    for (int block : ofBlocks.length == 1 ? List.<Integer>of() : op.subBlocks()) {
      reads.addAll(ofBlocks[block].reads());
      writes.addAll(ofBlocks[block].writes());
    }
    return new Effects(ImmutableSet.copyOf(reads), ImmutableSet.copyOf(writes));
  }

  private Effects outerEffects(Block block, Effects[] ofBlocks) {
    Set<String> reads = new LinkedHashSet<>();
    Set<String> writes = new LinkedHashSet<>();
    for (Op op : block.ops()) {
      Effects inner = effectsOf(op, ofBlocks);
      reads.addAll(inner.reads());
      writes.addAll(inner.writes());
    }
    reads.removeIf(name -> scopes.isPrivate(block.index(), name));
    writes.removeIf(name -> scopes.isPrivate(block.index(), name));
    return new Effects(ImmutableSet.copyOf(reads), ImmutableSet.copyOf(writes));
  }

  /** Whether block 0 declares all that its ops read and write. */
  boolean declaresAll() {
    return declaresAll.get();
  }

  private boolean findsAllDeclared() {
    return scopes.rootNames().containsAll(writers.keySet())
        && scopes.rootNames().containsAll(readers.keySet());
  }

  public Program program() {
    return program;
  }

  public Scopes scopes() {
    return scopes;
  }

  public int size() {
    return effects.size();
  }

  public Op op(int index) {
    return program.root().ops().get(index);
  }

  /** The declaration that block 0 sees. */
  public Optional<Var> var(String name) {
    return scopes.find(0, name);
  }

  public Optional<TensorType> tensor(String name) {
    return var(name).flatMap(Var::tensor);
  }

  public boolean isPersistable(String name) {
    return var(name).map(Var::persistable).orElse(false);
  }

  public ImmutableSet<String> reads(int op) {
    return effects.get(op).reads();
  }

  public ImmutableSet<String> writes(int op) {
    return effects.get(op).writes();
  }

  /** Every op that writes the variable, in order. */
  public List<Integer> writers(String name) {
    return Collections.unmodifiableList(writers.getOrDefault(name, List.of()));
  }

  /** Every op that reads any version of the variable, in order. */
  public List<Integer> readers(String name) {
    return Collections.unmodifiableList(readers.getOrDefault(name, List.of()));
  }

  /** The version of the variable that holds just before an op runs. */
  public Definition before(int op, String name) {
    List<Integer> all = writers.getOrDefault(name, List.of());
    int earlier = countBelow(all, op);
    return new Definition(name, earlier == 0 ? ENTRY : all.get(earlier - 1));
  }

  /** The version that holds when the block ends. */
  public Definition atExit(String name) {
    return before(size(), name);
  }

  /** The ops that read this version, in order. */
  public List<Integer> readers(Definition value) {
    List<Integer> allWriters = writers(value.name());
    int next = countBelow(allWriters, value.writer() + 1);
    int last = next < allWriters.size() ? allWriters.get(next) : size();
    List<Integer> all = readers(value.name());
    return all.subList(countBelow(all, value.writer() + 1), countBelow(all, last + 1));
  }

  /** The earlier ops that must stay ahead of this one. Any order that respects these is equal. */
  public List<Dependency> dependencies(int op) {
    List<Dependency> found = new ArrayList<>();
    for (String name : reads(op)) {
      found.add(new Dependency(before(op, name).writer(), Hazard.READ_AFTER_WRITE, name));
    }
    for (String name : writes(op)) {
      Definition replaced = before(op, name);
      found.add(new Dependency(replaced.writer(), Hazard.WRITE_AFTER_WRITE, name));
      for (int reader : readers(replaced)) {
        found.add(new Dependency(reader, Hazard.WRITE_AFTER_READ, name));
      }
    }
    found.removeIf(dependency -> dependency.op() == ENTRY || dependency.op() == op);
    return found;
  }

  /** The given ops, with every op whose results they need. */
  public BitSet withSources(BitSet ops) {
    BitSet needed = (BitSet) ops.clone();
    for (int op = needed.previousSetBit(size()); op >= 0; op = needed.previousSetBit(op - 1)) {
      // A branch, a loop or an unknown op may leave an output as it was, or add to it.
      Set<String> used = OpTraits.isPure(op(op)) ? reads(op) : Sets.union(reads(op), writes(op));
      for (String name : used) {
        int writer = before(op, name).writer();
        if (writer != ENTRY) {
          needed.set(writer);
        }
      }
    }
    return needed;
  }

  /** The ops that write the last versions of these variables. */
  public BitSet lastWriters(Collection<String> names) {
    BitSet ops = new BitSet();
    names.stream()
        .mapToInt(name -> atExit(name).writer())
        .filter(op -> op != ENTRY)
        .forEach(ops::set);
    return ops;
  }

  private static int countBelow(List<Integer> sorted, int limit) {
    int found = Collections.binarySearch(sorted, limit);
    return found >= 0 ? found : -found - 1;
  }
}
