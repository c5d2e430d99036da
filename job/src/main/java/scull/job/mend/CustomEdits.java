package scull.job.mend;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import scull.ir.Attribute;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.op.RpcOps;

/**
 * What custom role passes did to one stored program. The passes are gone, so their work is told
 * from Scull's by comparing that program with its input, and with what Scull writes today.
 *
 * @param added the ops that neither the input nor Scull has
 * @param attributes those that were set on the input's ops
 */
record CustomEdits(Program stored, Set<Key> added, Map<Key, List<Attribute>> attributes) {
  /** What tells an op from the others, whatever its attributes. */
  record Key(String type, List<String> inputs, List<String> outputs) {
    static Key of(Op op) {
      return new Key(
          op.type(),
          ImmutableList.sortedCopyOf(op.inputNames()),
          ImmutableList.sortedCopyOf(op.outputNames()));
    }

    /** The op on whole variables, of which a classic server runs this one on slices. */
    Key unsliced(String prefix) {
      Pattern suffix = Pattern.compile("\\.(" + Pattern.quote(prefix) + ")?block\\d+$");
      UnaryOperator<List<String>> whole =
          names ->
              names.stream().map(name -> suffix.matcher(name).replaceAll("")).sorted().toList();
      return new Key(type, whole.apply(inputs), whole.apply(outputs));
    }
  }

  /**
   * @param inputs the programs from which Scull takes ops as they are
   * @param prefix starts the names of Scull's own variables
   */
  static CustomEdits between(Program stored, Program today, List<Program> inputs, String prefix) {
    ListMultimap<Key, Op> todays = Multimaps.index(today.allOps().iterator(), Key::of);
    ListMultimap<Key, Op> given =
        Multimaps.index(inputs.stream().flatMap(Program::allOps).iterator(), Key::of);
    Set<String> users =
        given.keySet().stream().flatMap(key -> key.outputs().stream()).collect(toImmutableSet());
    Predicate<String> isSculls = name -> name.startsWith(prefix);
    Set<Key> added = new LinkedHashSet<>();
    Map<Key, List<Attribute>> attributes = new LinkedHashMap<>();
    for (Op op : stored.allOps().toList()) {
      Key key = Key.of(op);
      if (todays.get(key).size() == 1 && given.containsKey(key)) {
        Op now = todays.get(key).get(0);
        List<Attribute> set =
            op.attributes().stream()
                .filter(each -> !now.attribute(each.name()).equals(Optional.of(each.value())))
                .filter(
                    each ->
                        given.get(key).stream()
                            .anyMatch(
                                first ->
                                    first
                                        .attribute(each.name())
                                        .equals(now.attribute(each.name()))))
                .toList();
        if (!set.isEmpty() && op.subBlocks().isEmpty()) {
          attributes.put(key, set);
        }
      } else if (!todays.containsKey(key) && !given.containsKey(key)) {
        Key whole = key.unsliced(prefix);
        boolean isOwn =
            RpcOps.isRemote(op)
                || given.containsKey(whole)
                || key.outputs().stream().anyMatch(isSculls)
                || (key.inputs().stream().anyMatch(isSculls)
                    && whole.outputs().stream().anyMatch(users::contains));
        if (!isOwn) {
          added.add(key);
        }
      }
    }
    return new CustomEdits(stored, added, attributes);
  }

  /** The types of the ops concerned. */
  Stream<String> types() {
    return Stream.concat(added.stream(), attributes.keySet().stream()).map(Key::type);
  }

  /** Makes the same edits in another program. An added op follows the op that it followed. */
  Program applyTo(Program program) {
    if (added.isEmpty() && attributes.isEmpty()) {
      return program;
    }
    Set<Key> present = program.allOps().map(Key::of).collect(toImmutableSet());
    Set<Key> kept = stored.allOps().map(Key::of).collect(toImmutableSet());
    ListMultimap<Key, Op> before = ArrayListMultimap.create();
    ListMultimap<Key, Op> after = ArrayListMultimap.create();
    List<Op> alone = new ArrayList<>();
    for (Block block : stored.blocks()) {
      List<Op> leading = new ArrayList<>();
      Key anchor = null;
      for (Op op : block.ops()) {
        Key key = Key.of(op);
        if (added.contains(key) && op.subBlocks().isEmpty()) {
          (anchor == null ? leading : after.get(anchor)).add(op);
        } else if (present.contains(key)) {
          before.putAll(key, leading);
          leading.clear();
          anchor = key;
        }
      }
      alone.addAll(block.index() == 0 ? leading : List.of());
    }
    Set<String> rewritten =
        added.stream().flatMap(key -> key.outputs().stream()).collect(toImmutableSet());
    Program edited =
        program.mapOps(
            op -> {
              Key key = Key.of(op);
              List<Op> ops = new ArrayList<>(before.removeAll(key));
              boolean isReplaced =
                  !kept.contains(key)
                      && key.outputs().stream().anyMatch(rewritten::contains)
                      && !op.outputNames().stream().anyMatch(op.inputNames()::contains);
              if (!isReplaced) {
                ops.add(withAttributes(op, attributes.getOrDefault(key, List.of())));
              }
              ops.addAll(after.removeAll(key));
              return ops;
            });
    return declared(
        edited.withRootOps(Stream.concat(edited.root().ops().stream(), alone.stream()).toList()));
  }

  private static Op withAttributes(Op op, List<Attribute> set) {
    Op changed = op;
    for (Attribute attribute : set) {
      changed = changed.with(attribute.name(), attribute.value());
    }
    return changed;
  }

  private Program declared(Program program) {
    Set<String> lacking = new HashSet<>();
    added.forEach(key -> Iterables.concat(key.inputs(), key.outputs()).forEach(lacking::add));
    program.blocks().forEach(block -> block.vars().forEach(var -> lacking.remove(var.name())));
    Stream<Var> more =
        stored.blocks().stream()
            .flatMap(block -> block.vars().stream())
            .filter(var -> lacking.remove(var.name()));
    return program.withRootVars(Stream.concat(program.root().vars().stream(), more).toList());
  }
}
