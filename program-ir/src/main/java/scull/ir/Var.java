package scull.ir;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;

/**
 * The declaration of a variable.
 *
 * @param flags the flags that are stated, true or false; one that is left out reads as false
 */
public record Var(
    String name,
    VarType type,
    ImmutableMap<Flag, Boolean> flags,
    ImmutableList<Attribute> attributes,
    Residue residue) {
  /** The argument that Paddle writes where an op has no variable. */
  public static final String EMPTY = "@EMPTY@";

  /** A yes-or-no property of a variable. */
  public enum Flag {
    /** Lives from step to step, and is shared by a trainer's threads. */
    PERSISTABLE,
    /** Filled from the data; Paddle's {@code need_check_feed}. */
    FEED,
    PARAMETER,
    STOP_GRADIENT
  }

  public static Var of(String name, VarType type) {
    return new Var(name, type, ImmutableMap.of(), ImmutableList.of(), Residue.NONE);
  }

  public static Var of(String name, TensorType tensor) {
    return of(name, VarType.dense(tensor));
  }

  public boolean is(Flag flag) {
    return flags.getOrDefault(flag, false);
  }

  public boolean persistable() {
    return is(Flag.PERSISTABLE);
  }

  public Optional<TensorType> tensor() {
    return type.tensor();
  }

  /** Whether it holds only some rows of its tensor, as a sparse gradient does. */
  public boolean isSparse() {
    return type.kind() == VarType.Kind.SELECTED_ROWS;
  }

  /** A sparse variable as a plain tensor. Any other stays as it is. */
  public Var densified() {
    return tensor()
        .filter(whole -> isSparse())
        .map(whole -> withType(VarType.dense(whole)))
        .orElse(this);
  }

  public Var with(Flag flag, boolean value) {
    Map<Flag, Boolean> changed = new EnumMap<>(Flag.class);
    changed.putAll(flags);
    changed.put(flag, value);
    return new Var(name, type, Maps.immutableEnumMap(changed), attributes, residue);
  }

  public Var withType(VarType newType) {
    return new Var(name, newType, flags, attributes, residue);
  }
}
