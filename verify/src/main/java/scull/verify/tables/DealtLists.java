package scull.verify.tables;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.op.Lookup;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;
import scull.verify.step.Binding;
import scull.verify.symbolic.Site;

/**
 * Of a list that is dealt out, a sync trainer gets only the rows whose keys leave its own
 * remainder. That is as good as a join if it updates just those keys, and no op looks from one key
 * to another.
 */
final class DealtLists {
  private DealtLists() {}

  /** The dealt lists for which that holds. */
  static Set<String> sound(Trainer trainer, List<Site> update) {
    TablesJob.Role role = trainer.role;
    Map<String, String> keysOf = new HashMap<>();
    Map<String, String> byEntry = new HashMap<>();
    role.exchanges()
        .forEach(
            (name, how) -> {
              if (how.equals(TablesJob.Role.dealtBy(name))
                  && trainer
                      .machine
                      .tensor(name)
                      .filter(type -> type.dataType() == DataType.INT64)
                      .isPresent()) {
                byEntry.put(how, name);
              }
            });
    role.exchanges().forEach((name, how) -> keysOf.compute(name, (list, none) -> byEntry.get(how)));
    Set<String> lists = new HashSet<>(keysOf.keySet());
    Set<String> shared = new HashSet<>();
    Set<String> unsound = new HashSet<>();
    for (Site site : update) {
      Op op = site.op();
      Set<String> sources = new HashSet<>();
      for (String name : op.inputNames()) {
        if (keysOf.containsKey(name)) {
          sources.add(keysOf.get(name));
        }
      }
      if (sources.isEmpty()) {
        continue;
      }
      if (sources.size() > 1 || mixesRows(op) || pairsWithOthers(op, keysOf)) {
        unsound.addAll(sources);
      }
      if (op.type().equals("elementwise_mod")
          && op.input(Slots.Y).stream().anyMatch(name -> role.binds(Binding.PUSHERS, name))) {
        shared.addAll(sources);
      }
      // What an optimizer keeps for all rows, such as Adam's powers, follows from the step alone.
      op.outputNames().stream()
          .filter(name -> !op.inputNames().contains(name))
          .forEach(name -> keysOf.put(name, sources.iterator().next()));
    }
    lists.removeIf(
        list -> !shared.contains(keysOf.get(list)) || unsound.contains(keysOf.get(list)));
    return lists;
  }

  private static boolean mixesRows(Op op) {
    return OpTraits.has(op, OpTraits.Trait.TOTALS) || op.type().contains("norm");
  }

  /** Ids and their rows must be dealt alike. */
  private static boolean pairsWithOthers(Op op, Map<String, String> keysOf) {
    return Lookup.gradient(op)
        .filter(sum -> keysOf.containsKey(sum.ids()) != keysOf.containsKey(sum.outputGradient()))
        .isPresent();
  }
}
