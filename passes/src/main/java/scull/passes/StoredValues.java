package scull.passes;

import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;

/** Adds variables that the startup program fills and that last from step to step. */
public final class StoredValues {
  private StoredValues() {}

  /** Declares the variable in both programs, unless it already is, and returns its name. */
  public static String declare(
      Edit main, Edit startup, String name, TensorType type, double value) {
    if (!startup.declares(name)) {
      Var var = Var.of(name, type).with(Var.Flag.PERSISTABLE, true);
      main.declare(var);
      startup.declare(var);
      Emitter emit = startup.emitter(OpRole.FORWARD);
      emit.fill(name, value);
      startup.append(emit.take());
    }
    return name;
  }
}
