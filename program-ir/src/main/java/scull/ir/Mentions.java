package scull.ir;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.List;

/** The variables and blocks that one op names. */
record Mentions(
    ImmutableList<String> inputs,
    ImmutableList<String> outputs,
    ImmutableList<Integer> blocks,
    ImmutableList<Attribute> referring,
    ImmutableSet<String> distinctInputs,
    ImmutableSet<String> distinctOutputs) {

  static Mentions of(
      ImmutableList<Slot> inputs,
      ImmutableList<Slot> outputs,
      ImmutableList<Attribute> attributes) {
    List<String> read = names(inputs);
    List<String> written = names(outputs);
    List<Integer> blocks = new ArrayList<>(0);
    List<Attribute> referring = new ArrayList<>(0);
    for (int i = 0, count = attributes.size(); i < count; i++) {
      Value value = attributes.get(i).value();
      if (value instanceof Value.VarRef reference) {
        read.add(reference.name());
        referring.add(attributes.get(i));
      } else if (value instanceof Value.VarRefs references) {
        read.addAll(references.names());
        referring.add(attributes.get(i));
      } else if (value instanceof Value.BlockRef reference) {
        blocks.add(reference.index());
      } else if (value instanceof Value.BlockRefs references) {
        blocks.addAll(references.indices());
      }
    }
    return new Mentions(
        ImmutableList.copyOf(read),
        ImmutableList.copyOf(written),
        ImmutableList.copyOf(blocks),
        ImmutableList.copyOf(referring),
        ImmutableSet.copyOf(read),
        ImmutableSet.copyOf(written));
  }

  private static List<String> names(ImmutableList<Slot> slots) {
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
    return names;
  }
}
