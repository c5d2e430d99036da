package scull.verify.symbolic;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Slot;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Batched;
import scull.ir.op.Slots;
import scull.ir.shape.KnownShapes;
import scull.ir.shape.MergedAdam;
import scull.ir.shape.Shape;

/**
 * Runs the ops whose meaning is found through shapes: those with a {@link Forms form}, and those on
 * {@link Stacks}.
 */
public final class ShapedOps {
  /** What the machines of one comparison share. */
  public static final class Rules {
    private final Program model;
    private final Forms forms;

    private Rules(Program model, Forms forms) {
      this.model = model;
      this.forms = forms;
    }

    /** Empty if no op of these programs does the work of several, and so none needs a form. */
    public static Optional<Rules> of(Program model, List<Program> rewritten, Terms terms) {
      boolean fuses = false;
      boolean stacks = false;
      for (Program program : rewritten) {
        for (Op op : program.root().ops()) {
          if (Batched.is(op) && !op.type().equals(MergedAdam.TYPE)) {
            fuses = true;
            stacks |= op.type().equals("stack") || op.type().equals("transpose2");
          }
        }
      }
      return fuses
          ? Optional.of(new Rules(model, new Forms(new Algebra(terms), stacks)))
          : Optional.empty();
    }
  }

  private final Machine machine;
  private final Side side;
  private final Forms forms;
  private final Dataflow model;
  private final KnownShapes known;
  private final Stacks stacks;

  /**
   * Shapes that are not those of the model's variable of that name, with the value that has each.
   */
  private final Map<String, Shaped> own = new HashMap<>();

  ShapedOps(Machine machine, Side side, Rules rules) {
    this.machine = machine;
    this.side = side;
    this.forms = rules.forms;
    this.model = Dataflow.of(rules.model);
    this.known = KnownShapes.of(rules.model);
    this.stacks = new Stacks(this, machine, side.terms(), forms);
  }

  boolean runs(Site site) {
    Op op = site.op();
    if (Batched.is(op) && stacks.runs(site)) {
      return true;
    }
    if (!forms.covers(op) || !op.referringAttributes().isEmpty() || !isModels(op)) {
      return false;
    }
    Map<String, Shaped> in = new HashMap<>();
    for (Slot slot : op.inputs()) {
      if (!slot.arguments().isEmpty()) {
        Optional<Shaped> value =
            slot.arguments().size() == 1 ? value(slot.arguments().get(0)) : Optional.empty();
        if (value.isEmpty()) {
          return false;
        }
        in.put(slot.name(), value.get());
      }
    }
    Map<String, Shaped> results = forms.of(op, in);
    for (Slot slot : op.outputs()) {
      if (slot.arguments().size() > (results.containsKey(slot.name()) ? 1 : 0)) {
        return false;
      }
    }
    machine.read(site, op.inputNames());
    for (Slot slot : op.outputs()) {
      Shaped result = results.get(slot.name());
      for (String name : slot.arguments()) {
        if (result != null && !name.equals(Var.EMPTY)) {
          write(site, name, result);
        }
      }
    }
    return true;
  }

  /** Runs a {@code share_data}, which keeps all of a tensor only if that has no sequences. */
  boolean shares(Site site) {
    String from = site.op().input(Slots.X).get(0);
    String to = site.op().output(Slots.OUT).get(0);
    Optional<Shaped> value = value(from);
    if (value.isEmpty() && !stacks.holds(from)) {
      return false;
    }
    machine.write(site, to, machine.read(site, from));
    value.ifPresent(found -> note(to, found));
    return true;
  }

  /** What a variable holds, if it is a float32 tensor of a certain shape. */
  Optional<Shaped> value(String name) {
    Term term = machine.value(name);
    Shaped noted = own.get(name);
    return noted != null && noted.term().equals(term)
        ? Optional.of(noted)
        : modelsShape(name).map(shape -> new Shaped(term, shape));
  }

  Optional<Shape> modelsShape(String name) {
    return known
        .of(name)
        .filter(
            unused ->
                model.tensor(name).filter(type -> type.dataType() == DataType.FLOAT32).isPresent());
  }

  void write(Site site, String name, Shaped value) {
    machine.write(site, name, value.term());
    note(name, value);
  }

  private void note(String name, Shaped value) {
    // The model's own variables go by the model's names for unknown extents.
    if (modelsShape(name).map(Shape::declared).equals(Optional.of(value.shape().declared()))) {
      own.remove(name);
    } else {
      own.put(name, value);
    }
  }

  boolean isUsersName(String name) {
    return side.isUsersName(name);
  }

  /** Other rules look for the ops that Scull adds as they are written. */
  private boolean isModels(Op op) {
    for (String name : op.distinctOutputs()) {
      if (side.isUsersName(name)) {
        return true;
      }
    }
    return Batched.is(op);
  }
}
