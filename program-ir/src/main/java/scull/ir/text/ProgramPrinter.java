package scull.ir.text;

import java.util.List;
import java.util.function.Consumer;
import scull.ir.Attribute;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Residue;
import scull.ir.Slot;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;

/** Writes a program or an op, in the shortest spelling that loses nothing. */
final class ProgramPrinter {
  private final StringBuilder out = new StringBuilder();

  ProgramPrinter program(Program program) {
    // The outer braces reveal a file that was cut off between two blocks.
    out.append("scull ").append(TextForm.VERSION).append("\nprogram {\n");
    if (!program.residue().isEmpty()) {
      out.append("  residue ").append(Spelling.quoted(program.residue().base64())).append('\n');
    }
    program.version().ifPresent(v -> out.append("  paddle_version ").append(v).append('\n'));
    for (Program.OpVersion entry : program.opVersions()) {
      out.append("  op_version ").append(Spelling.name(entry.opType()));
      out.append(' ').append(entry.version()).append('\n');
    }
    program.blocks().forEach(this::block);
    out.append("}\n");
    return this;
  }

  ProgramPrinter op(Op op) {
    if (!op.outputs().isEmpty()) {
      outputs(op.outputs());
      out.append(" = ");
    }
    name(op.type());
    list("(", op.inputs(), this::slot, ")");
    attributes(op.attributes());
    op.isTarget().ifPresent(stated -> flag("target", stated));
    residue(op.residue());
    return this;
  }

  @Override
  public String toString() {
    return out.toString();
  }

  private void block(Block block) {
    out.append("  block ").append(block.index());
    if (block.parent() != Block.NONE) {
      out.append(" parent ").append(block.parent());
    }
    block.declaredForwardBlock().ifPresent(index -> out.append(" forward ").append(index));
    residue(block.residue());
    out.append(" {\n");
    lines(block.vars(), this::variable);
    lines(block.ops(), this::op);
    out.append("  }\n");
  }

  private void variable(Var variable) {
    out.append("var ").append(Spelling.name(variable.name())).append(": ");
    type(variable.type());
    for (Var.Flag flag : Var.Flag.values()) {
      if (variable.flags().containsKey(flag)) {
        flag(Spelling.label(flag), variable.is(flag));
      }
    }
    attributes(variable.attributes());
    residue(variable.residue());
  }

  private void type(VarType type) {
    if (type.tensors().size() == 1) {
      if (type.kind() != VarType.Kind.LOD_TENSOR || !type.elements().isEmpty()) {
        out.append(Spelling.label(type.kind())).append(' ');
      }
      tensor(type.tensors().get(0));
    } else {
      out.append(Spelling.label(type.kind()));
      if (!type.tensors().isEmpty()) {
        list("(", type.tensors(), this::tensor, ")");
      }
    }
    if (!type.elements().isEmpty()) {
      list("<", type.elements(), element -> out.append(element.label()), ">");
    }
  }

  private void tensor(TensorType tensor) {
    out.append(tensor.dataType().label());
    list("[", tensor.shape(), out::append, "]");
    if (tensor.declaredLodLevel().isEmpty()) {
      out.append(" lod unset");
    } else if (tensor.lodLevel() != 0) {
      out.append(" lod ").append(tensor.lodLevel());
    }
  }

  private void outputs(List<Slot> slots) {
    Slot first = slots.get(0);
    if (slots.size() == 1
        && first.name().equals(Spelling.DEFAULT_OUTPUT)
        && first.arguments().size() == 1
        && first.residue().isEmpty()) {
      name(first.arguments().get(0));
    } else {
      list("", slots, this::slot, "");
    }
  }

  private void slot(Slot slot) {
    out.append(Spelling.name(slot.name())).append(": ");
    if (slot.arguments().size() == 1) {
      name(slot.arguments().get(0));
    } else {
      list("[", slot.arguments(), this::name, "]");
    }
    residue(slot.residue());
  }

  private void attributes(List<Attribute> attributes) {
    if (!attributes.isEmpty()) {
      list(" {", attributes, this::attribute, "}");
    }
  }

  private void attribute(Attribute attribute) {
    name(attribute.name());
    out.append(": ").append(ValuePrinter.print(attribute.value()));
    residue(attribute.residue());
  }

  private void flag(String label, boolean stated) {
    out.append(stated ? " " : " !").append(label);
  }

  private void residue(Residue residue) {
    if (!residue.isEmpty()) {
      out.append(" residue ").append(Spelling.quoted(residue.base64()));
    }
  }

  private void name(String name) {
    out.append(Spelling.name(name));
  }

  private <T> void lines(List<T> items, Consumer<T> print) {
    for (T item : items) {
      out.append("    ");
      print.accept(item);
      out.append('\n');
    }
  }

  private <T> void list(String open, List<T> items, Consumer<T> print, String close) {
    out.append(open);
    for (int i = 0; i < items.size(); i++) {
      out.append(i == 0 ? "" : ", ");
      print.accept(items.get(i));
    }
    out.append(close);
  }
}
