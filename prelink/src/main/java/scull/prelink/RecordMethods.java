package scull.prelink;

import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Label;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.commons.GeneratorAdapter;
import org.objectweb.asm.commons.Method;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.MethodNode;

/** Gives a record's implicit equals and hashCode ordinary bodies, with the same results. */
final class RecordMethods {
  private static final Type OBJECT = Type.getType(Object.class);
  private static final Type OBJECTS = Type.getType(Objects.class);

  /** The bootstrap's arguments before those for the components: the class, and their names. */
  private static final int LEADING_ARGUMENTS = 2;

  private RecordMethods() {}

  static void spellOut(ClassNode owner) {
    for (MethodNode method : owner.methods) {
      for (AbstractInsnNode instruction : method.instructions.toArray()) {
        if (instruction instanceof InvokeDynamicInsnNode site
            && site.bsm.getOwner().equals("java/lang/runtime/ObjectMethods")
            && !site.name.equals("toString")) {
          replace(Type.getObjectType(owner.name), method, site);
        }
      }
    }
  }

  private static void replace(Type record, MethodNode method, InvokeDynamicInsnNode site) {
    List<Handle> fields =
        Arrays.stream(site.bsmArgs).skip(LEADING_ARGUMENTS).map(Handle.class::cast).toList();
    method.instructions.clear();
    method.localVariables = null;
    GeneratorAdapter code = new GeneratorAdapter(method, method.access, method.name, method.desc);
    if (site.name.equals("equals")) {
      writeEquals(code, record, fields);
    } else {
      writeHashCode(code, record, fields);
    }
  }

  private static void writeEquals(GeneratorAdapter code, Type record, List<Handle> fields) {
    Label differ = new Label();
    code.loadArg(0);
    code.instanceOf(record);
    code.ifZCmp(GeneratorAdapter.EQ, differ);
    for (Handle field : fields) {
      Type type = Type.getType(field.getDesc());
      code.loadThis();
      code.getField(record, field.getName(), type);
      code.loadArg(0);
      code.checkCast(record);
      code.getField(record, field.getName(), type);
      if (Boxes.isPrimitive(type)) {
        code.invokeStatic(
            Boxes.of(type), new Method("compare", Type.INT_TYPE, new Type[] {type, type}));
        code.ifZCmp(GeneratorAdapter.NE, differ);
      } else {
        code.invokeStatic(
            OBJECTS, new Method("equals", Type.BOOLEAN_TYPE, new Type[] {OBJECT, OBJECT}));
        code.ifZCmp(GeneratorAdapter.EQ, differ);
      }
    }
    code.push(true);
    code.returnValue();
    code.mark(differ);
    Object[] locals = {record.getInternalName(), OBJECT.getInternalName()};
    code.visitFrame(Opcodes.F_NEW, locals.length, locals, 0, new Object[0]);
    code.push(false);
    code.returnValue();
  }

  private static void writeHashCode(GeneratorAdapter code, Type record, List<Handle> fields) {
    code.push(0);
    for (Handle field : fields) {
      Type type = Type.getType(field.getDesc());
      boolean primitive = Boxes.isPrimitive(type);
      code.push(31);
      code.math(GeneratorAdapter.MUL, Type.INT_TYPE);
      code.loadThis();
      code.getField(record, field.getName(), type);
      code.invokeStatic(
          primitive ? Boxes.of(type) : OBJECTS,
          new Method("hashCode", Type.INT_TYPE, new Type[] {primitive ? type : OBJECT}));
      code.math(GeneratorAdapter.ADD, Type.INT_TYPE);
    }
    code.returnValue();
  }
}
