package scull.ir;

import com.google.common.collect.ImmutableList;
import java.util.List;

/** One named input or output of an op, with the variables that fill it. */
public record Slot(String name, ImmutableList<String> arguments, Residue residue) {
  public static Slot of(String name, List<String> arguments) {
    return new Slot(name, ImmutableList.copyOf(arguments), Residue.NONE);
  }
}
