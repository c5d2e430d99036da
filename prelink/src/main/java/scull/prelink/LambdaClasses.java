package scull.prelink;

import static org.objectweb.asm.Opcodes.ACC_FINAL;
import static org.objectweb.asm.Opcodes.ACC_PRIVATE;
import static org.objectweb.asm.Opcodes.ACC_PUBLIC;
import static org.objectweb.asm.Opcodes.ACC_STATIC;
import static org.objectweb.asm.Opcodes.ACC_SUPER;
import static org.objectweb.asm.Opcodes.ACC_SYNTHETIC;

import java.util.ArrayList;
import java.util.List;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.commons.GeneratorAdapter;
import org.objectweb.asm.commons.Method;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;

/** Writes the class that the JVM would make for a lambda or a method reference. */
final class LambdaClasses {
  private static final String FACTORY = "of";
  private static final String CONSTRUCTOR = "<init>";
  private static final Type OBJECT = Type.getType(Object.class);

  private final ClassNode node = new ClassNode();
  private final InvokeDynamicInsnNode site;
  private final Type self;
  private final Type[] captured;
  private final Method constructor;

  private LambdaClasses(String name, InvokeDynamicInsnNode site) {
    this.site = site;
    this.self = Type.getObjectType(name);
    this.captured = Type.getArgumentTypes(site.desc);
    this.constructor = new Method(CONSTRUCTOR, Type.VOID_TYPE, captured);
  }

  /**
   * Has a class make its lambdas from new classes, and gives those.
   *
   * @param host of the owner's nest, which they join in order to call its private methods
   */
  static List<ClassNode> extract(ClassNode owner, ClassNode host) {
    List<ClassNode> made = new ArrayList<>();
    for (MethodNode method : owner.methods) {
      for (AbstractInsnNode instruction : method.instructions.toArray()) {
        if (instruction instanceof InvokeDynamicInsnNode site && isPlainLambda(site)) {
          String name = owner.name + "$$Linked" + made.size();
          made.add(new LambdaClasses(name, site).write(owner.version, host.name));
          host.visitNestMember(name);
          method.instructions.set(
              site, new MethodInsnNode(Opcodes.INVOKESTATIC, name, FACTORY, site.desc));
        }
      }
    }
    return made;
  }

  /** Serializable lambdas, and those that need invokespecial, are left to the JVM. */
  private static boolean isPlainLambda(InvokeDynamicInsnNode site) {
    return site.bsm.getOwner().equals("java/lang/invoke/LambdaMetafactory")
        && site.bsm.getName().equals("metafactory")
        && ((Handle) site.bsmArgs[1]).getTag() != Opcodes.H_INVOKESPECIAL;
  }

  private ClassNode write(int version, String host) {
    String[] implemented = {Type.getReturnType(site.desc).getInternalName()};
    node.visit(
        version,
        ACC_FINAL | ACC_SUPER | ACC_SYNTHETIC,
        self.getInternalName(),
        null,
        OBJECT.getInternalName(),
        implemented);
    node.visitNestHost(host);
    writeConstructor();
    writeFactory();
    writeCall((Type) site.bsmArgs[0], (Handle) site.bsmArgs[1], (Type) site.bsmArgs[2]);
    return node;
  }

  private void writeConstructor() {
    GeneratorAdapter code = new GeneratorAdapter(ACC_PRIVATE, constructor, null, null, node);
    code.loadThis();
    code.invokeConstructor(OBJECT, new Method(CONSTRUCTOR, "()V"));
    for (int i = 0; i < captured.length; i++) {
      node.visitField(ACC_PRIVATE | ACC_FINAL, field(i), captured[i].getDescriptor(), null, null);
      code.loadThis();
      code.loadArg(i);
      code.putField(self, field(i), captured[i]);
    }
    code.returnValue();
  }

  private void writeFactory() {
    GeneratorAdapter code =
        new GeneratorAdapter(ACC_STATIC, new Method(FACTORY, site.desc), null, null, node);
    code.newInstance(self);
    code.dup();
    code.loadArgs();
    code.invokeConstructor(self, constructor);
    code.returnValue();
  }

  /**
   * @param erased the interface's method as it is declared
   * @param specific the same with this lambda's type arguments
   */
  private void writeCall(Type erased, Handle target, Type specific) {
    GeneratorAdapter code =
        new GeneratorAdapter(
            ACC_PUBLIC, new Method(site.name, erased.getDescriptor()), null, null, node);
    Type owner = Type.getObjectType(target.getOwner());
    boolean constructs = target.getTag() == Opcodes.H_NEWINVOKESPECIAL;
    List<Type> wanted = new ArrayList<>(List.of(Type.getArgumentTypes(target.getDesc())));
    if (constructs) {
      code.newInstance(owner);
      code.dup();
    } else if (target.getTag() != Opcodes.H_INVOKESTATIC) {
      wanted.add(0, owner);
    }
    for (int i = 0; i < captured.length; i++) {
      code.loadThis();
      code.getField(self, field(i), captured[i]);
    }
    Type[] given = specific.getArgumentTypes();
    for (int i = 0; i < given.length; i++) {
      code.loadArg(i);
      convert(code, erased.getArgumentTypes()[i], given[i]);
      convert(code, given[i], wanted.get(captured.length + i));
    }
    code.visitMethodInsn(
        opcode(target),
        target.getOwner(),
        target.getName(),
        target.getDesc(),
        target.isInterface());
    // A void method returns with whatever is on its stack.
    if (erased.getReturnType().getSort() != Type.VOID) {
      convert(
          code, constructs ? owner : Type.getReturnType(target.getDesc()), erased.getReturnType());
    }
    code.returnValue();
  }

  private static int opcode(Handle target) {
    return switch (target.getTag()) {
      case Opcodes.H_INVOKESTATIC -> Opcodes.INVOKESTATIC;
      case Opcodes.H_INVOKEINTERFACE -> Opcodes.INVOKEINTERFACE;
      case Opcodes.H_NEWINVOKESPECIAL -> Opcodes.INVOKESPECIAL;
      default -> Opcodes.INVOKEVIRTUAL;
    };
  }

  private static void convert(GeneratorAdapter code, Type from, Type to) {
    if (from.equals(to)) {
      return;
    }
    if (Boxes.isPrimitive(from) && Boxes.isPrimitive(to)) {
      code.cast(from, to);
    } else if (Boxes.isPrimitive(from)) {
      code.valueOf(from);
    } else if (Boxes.isPrimitive(to) && from.equals(Boxes.of(Type.CHAR_TYPE))) {
      code.unbox(Type.CHAR_TYPE);
      code.cast(Type.CHAR_TYPE, to);
    } else if (Boxes.isPrimitive(to)) {
      code.unbox(to);
    } else {
      code.checkCast(to);
    }
  }

  private static String field(int index) {
    return "captured" + index;
  }
}
