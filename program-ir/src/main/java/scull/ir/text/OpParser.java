package scull.ir.text;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import scull.ir.Attribute;
import scull.ir.Op;
import scull.ir.Slot;

/** Reads one op: {@code Out: r, XShape: s = reshape2(X: a) {shape: [-1, 8]}}. */
final class OpParser {
  private static final String OP_HELP =
      "write an op as c = add(X: a, Y: b) and a variable as var a: float32[-1, 8];"
          + " quote names with unusual characters";
  private static final String SLOT_HELP =
      "write slots as X: a, Y: [b, c], and quote names with unusual characters";

  private OpParser() {}

  static Op op(Cursor in) {
    Op head = outputsAndType(in);
    ImmutableList<Slot> inputs = in.list('(', ')', SLOT_HELP, () -> slot(in));
    ImmutableList<Attribute> attributes = AttributeParser.attributes(in);
    Optional<Boolean> isTarget = target(in);
    return new Op(
        head.type(), inputs, head.outputs(), attributes, isTarget, AttributeParser.residue(in));
  }

  /** Reads up to the bracket that opens the inputs. */
  static Op outputsAndType(Cursor in) {
    List<Slot> outputs = new ArrayList<>();
    if (in.at('[')) {
      outputs.add(Slot.of(Spelling.DEFAULT_OUTPUT, arguments(in)));
    } else {
      String first = in.name("a statement", OP_HELP);
      if (in.at('(')) {
        return Op.of(first);
      }
      leadingOutputs(in, first, outputs);
    }
    while (in.accept(',')) {
      outputs.add(slot(in));
    }
    in.expect('=', OP_HELP);
    Op op = Op.of(in.name("an op type", OP_HELP));
    return new Op(
        op.type(),
        op.inputs(),
        ImmutableList.copyOf(outputs),
        op.attributes(),
        op.isTarget(),
        op.residue());
  }

  /** Bare names, which share the default slot, and the first named slot if there is one. */
  private static void leadingOutputs(Cursor in, String first, List<Slot> outputs) {
    List<String> bare = new ArrayList<>();
    String name = first;
    while (in.accept(',')) {
      bare.add(name);
      name = in.name("an output", OP_HELP);
    }
    boolean isSlotName = in.at(':');
    if (!isSlotName) {
      bare.add(name);
    }
    if (!bare.isEmpty()) {
      outputs.add(Slot.of(Spelling.DEFAULT_OUTPUT, bare));
    }
    if (isSlotName) {
      outputs.add(slotNamed(in, name));
    }
  }

  private static Slot slot(Cursor in) {
    return slotNamed(in, in.name("a slot name", SLOT_HELP));
  }

  private static Slot slotNamed(Cursor in, String name) {
    in.expect(':', SLOT_HELP);
    return new Slot(name, arguments(in), AttributeParser.residue(in));
  }

  private static ImmutableList<String> arguments(Cursor in) {
    return in.at('[')
        ? in.list('[', ']', SLOT_HELP, () -> argument(in))
        : ImmutableList.of(argument(in));
  }

  private static String argument(Cursor in) {
    return in.name("a variable name", SLOT_HELP);
  }

  private static Optional<Boolean> target(Cursor in) {
    boolean negated = in.accept('!');
    if (in.accept("target")) {
      return Optional.of(!negated);
    }
    if (negated) {
      throw in.expected("\"target\"", "write !target, or remove the \"!\"");
    }
    return Optional.empty();
  }
}
