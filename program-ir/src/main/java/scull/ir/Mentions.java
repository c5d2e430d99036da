package scull.ir;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.List;

/** The variables and blocks that one op names. */
record Mentions(
    ImmutableList<Integer> blocks,
    ImmutableList<Attribute> referring,
    ImmutableSet<String> distinctInputs,
    ImmutableSet<String> distinctOutputs) {

  static Mentions of(
      ImmutableList<Slot> inputs,
      ImmutableList<Slot> outputs,
      ImmutableList<Attribute> attributes) {
    List<Integer> blocks = new ArrayList<>(0);
    List<Attribute> referring = new ArrayList<>(0);
    for (int i = 0, count = attributes.size(); i < count; i++) {
      Value value = attributes.get(i).value();
      if (value instanceof Value.VarRef || value instanceof Value.VarRefs) {
        referring.add(attributes.get(i));
      } else if (value instanceof Value.BlockRef reference) {
        blocks.add(reference.index());
      } else if (value instanceof Value.BlockRefs references) {
        blocks.addAll(references.indices());
      }
    }
    return new Mentions(
        ImmutableList.copyOf(blocks),
        ImmutableList.copyOf(referring),
        ImmutableSet.copyOf(names(inputs, referring)),
        ImmutableSet.copyOf(names(outputs, List.of())));
  }

  static List<String> names(ImmutableList<Slot> slots, List<Attribute> referring) {
    List<String> names = new ArrayList<>(slots.size());
    for (int slot = 0, count = slots.size(); slot < count; slot++) {
      ImmutableList<String> arguments = slots.get(slot).arguments();
      for (int i = 0, size = arguments.size(); i < size; i++) {
        String argument = arguments.get(i);
        if (!argument.equals(Var.EMPTY)) {
          names.add(argument);
        }
      }
    }
    for (int i = 0, count = referring.size(); i < count; i++) {
      Value value = referring.get(i).value();
      names.addAll(
          value instanceof Value.VarRef one
              ? List.of(one.name())
              : ((Value.VarRefs) value).names());
    }
    return names;
  }
}
