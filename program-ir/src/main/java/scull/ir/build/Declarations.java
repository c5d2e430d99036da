package scull.ir.build;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;

/** The variables declared so far. A name is unique in the whole program, so none is shadowed. */
final class Declarations {
  private static final DiagnosticType DUPLICATE =
      DiagnosticType.error(
          "build-duplicate-name",
          "\"%s\" is already declared, in block %d",
          "choose another name, or take one from freshName");
  private static final DiagnosticType RESERVED =
      DiagnosticType.error(
          "build-reserved-name",
          "\"%s\" cannot name a variable, because Paddle reads it as no variable",
          "choose another name");
  private static final DiagnosticType UNDECLARED =
      DiagnosticType.error(
          "build-undeclared", "%s names \"%s\", which is not declared", "declare it first%3$s");
  private static final DiagnosticType OUT_OF_SCOPE =
      DiagnosticType.error(
          "build-out-of-scope",
          "%s names \"%s\", which belongs to block %d and cannot be seen from block %d",
          "declare it in a block that encloses both");
  private static final DiagnosticType NO_TENSOR =
      DiagnosticType.error("build-no-tensor", "\"%s\" is no tensor", "name a variable that is one");

  private final Map<String, TensorType> types = new HashMap<>();
  private final Map<String, Integer> declaringBlock = new LinkedHashMap<>();
  private final Map<String, Integer> issued = new HashMap<>();

  void declare(Var variable, BlockDraft block) {
    String name = variable.name();
    if (name.isEmpty() || name.equals(Var.EMPTY)) {
      throw new UsageException(RESERVED.with(name));
    }
    Integer earlier = declaringBlock.putIfAbsent(name, block.index());
    if (earlier != null) {
      throw new UsageException(DUPLICATE.with(name, earlier));
    }
    block.vars().add(variable);
    variable.tensor().ifPresent(type -> types.put(name, type));
  }

  TensorType type(String name, BlockDraft from) {
    requireVisible(name, from, "the call");
    TensorType type = types.get(name);
    if (type == null) {
      throw new UsageException(NO_TENSOR.with(name));
    }
    return type;
  }

  String fresh(String hint) {
    String name;
    do {
      name = hint + "@tmp_" + (issued.merge(hint, 1, Integer::sum) - 1);
    } while (declaringBlock.containsKey(name));
    return name;
  }

  void requireVisible(String name, BlockDraft from, String user) {
    if (name.equals(Var.EMPTY)) {
      return;
    }
    Integer owner = declaringBlock.get(name);
    if (owner == null) {
      String hint =
          declaringBlock.isEmpty() ? "" : "; " + Wording.suggestion(name, declaringBlock.keySet());
      throw new UsageException(UNDECLARED.with(user, name, hint));
    }
    if (!from.visibleBlocks().contains(owner)) {
      throw new UsageException(OUT_OF_SCOPE.with(user, name, owner, from.index()));
    }
  }
}
