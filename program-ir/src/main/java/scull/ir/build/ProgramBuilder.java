package scull.ir.build;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;

/**
 * Builds a main program and its startup program together.
 *
 * <pre>{@code
 * ProgramBuilder b = new ProgramBuilder();
 * String x = b.feed("x", TensorType.of(FLOAT32, -1, 8));
 * String w = b.parameter("w", TensorType.of(FLOAT32, 8, 1), Initializer.uniform(-1, 1, 7));
 * String y = b.onDevice("gpu", () ->
 *     b.op("mul").input("X", x).input("Y", w).result(TensorType.of(FLOAT32, -1, 1)));
 * Program main = b.main();
 * Program startup = b.startup();
 * }</pre>
 *
 * Misuse throws {@link UsageException} from the call at fault. A builder is for one thread.
 */
public final class ProgramBuilder {
  private static final DiagnosticType UNKNOWN_DEVICE =
      DiagnosticType.error(
          "build-device",
          "\"%s\" is not a device",
          "use cpu, gpu or xpu, a card as in gpu:0 or gpu:all, or \"\" for no device");
  private static final DiagnosticType NO_BLOCK =
      DiagnosticType.error(
          "build-block",
          "%s names block %d, which is not %s",
          "pass the value that this builder's block(...) returned%4$s");

  private static final Pattern DEVICE = Pattern.compile("|cpu|[gx]pu(:(\\d+|all))?");

  private final Declarations declarations = new Declarations();
  private final BlockDraft root = BlockDraft.root();
  private final BlockDraft startup = BlockDraft.root();
  private final List<BlockDraft> blocks = new ArrayList<>(List.of(root));
  private final List<OpBuilder> begun = new ArrayList<>();
  private Scope scope = new Scope(root, OpRole.FORWARD, "");

  private record Scope(BlockDraft block, OpRole role, String device) {}

  /** Declares a variable of block 0 that is filled from the data, and gives its name. */
  @CanIgnoreReturnValue
  public String feed(String name, TensorType type) {
    declarations.declare(
        Var.of(name, type).with(Var.Flag.FEED, true).with(Var.Flag.STOP_GRADIENT, true), root);
    return name;
  }

  /** Declares a trained variable in block 0 of both programs, and gives its name. */
  @CanIgnoreReturnValue
  public String parameter(String name, TensorType type, Initializer initializer) {
    return persistent(name, type, Var.Flag.PARAMETER, initializer);
  }

  /** Like {@link #parameter}, for what lasts but has no gradient, such as a learning rate. */
  @CanIgnoreReturnValue
  public String state(String name, TensorType type, Initializer initializer) {
    return persistent(name, type, Var.Flag.STOP_GRADIENT, initializer);
  }

  /** Declares a tensor in the current block, and gives its name. */
  @CanIgnoreReturnValue
  public String variable(String name, TensorType type) {
    return variable(Var.of(name, type));
  }

  /** Declares a variable of any kind in the current block, and gives its name. */
  @CanIgnoreReturnValue
  public String variable(Var variable) {
    declarations.declare(variable, scope.block());
    return variable.name();
  }

  /** The type with which a tensor was declared. */
  public TensorType type(String name) {
    return declarations.type(name, scope.block());
  }

  /** A name such as {@code hint@tmp_0} that is not declared and was not given out before. */
  public String freshName(String hint) {
    return declarations.fresh(hint);
  }

  /** Begins an op, with the current block, role and device. */
  public OpBuilder op(String type) {
    OpBuilder op =
        new OpBuilder(this, declarations, scope.block(), type, scope.role(), scope.device());
    begun.add(op);
    return op;
  }

  /** Builds a block inside the current one. Give the result to the op that runs it. */
  public Value.BlockRef block(Runnable body) {
    return fill(scope.block().child(blocks.size()), body);
  }

  /** Like {@link #block}, for a block that also sees the variables of its forward block. */
  public Value.BlockRef gradientBlock(Value.BlockRef forward, Runnable body) {
    if (!isSubBlock(forward.index())) {
      throw new UsageException(NO_BLOCK.with("gradientBlock", forward.index(), "a sub-block", ""));
    }
    return fill(scope.block().gradientChild(blocks.size(), blocks.get(forward.index())), body);
  }

  /** Gives a role to the ops that the body begins. Outside any such call they are forward ops. */
  @CanIgnoreReturnValue
  public <T> T withRole(OpRole role, Supplier<T> body) {
    return within(new Scope(scope.block(), role, scope.device()), body);
  }

  public void withRole(OpRole role, Runnable body) {
    withRole(role, supplier(body));
  }

  /** Labels the ops that the body begins, like Paddle's {@code device_guard}. */
  @CanIgnoreReturnValue
  public <T> T onDevice(String device, Supplier<T> body) {
    if (!DEVICE.matcher(device).matches()) {
      throw new UsageException(UNKNOWN_DEVICE.with(device));
    }
    return within(new Scope(scope.block(), scope.role(), device), body);
  }

  public void onDevice(String device, Runnable body) {
    onDevice(device, supplier(body));
  }

  /** The main program so far. Later calls do not change it. */
  public Program main() {
    begun.forEach(OpBuilder::requireAdded);
    return Program.of(blocks.stream().map(BlockDraft::snapshot).toList());
  }

  /** The program that fills the parameters and state declared so far. */
  public Program startup() {
    return Program.of(List.of(startup.snapshot()));
  }

  void requireChild(int index, BlockDraft parent, String user) {
    if (!isSubBlock(index) || blocks.get(index).parent() != parent.index()) {
      throw new UsageException(
          NO_BLOCK.with(
              user, index, "directly inside block " + parent.index(), ", in the op's own block"));
    }
  }

  private boolean isSubBlock(int index) {
    return index > 0 && index < blocks.size();
  }

  private String persistent(String name, TensorType type, Var.Flag flag, Initializer initializer) {
    Op fill = initializer.filling(name, type);
    Var variable = Var.of(name, type).with(Var.Flag.PERSISTABLE, true).with(flag, true);
    declarations.declare(variable, root);
    startup.vars().add(variable);
    startup.ops().add(fill);
    return name;
  }

  private Value.BlockRef fill(BlockDraft block, Runnable body) {
    blocks.add(block);
    within(new Scope(block, scope.role(), scope.device()), supplier(body));
    return new Value.BlockRef(block.index());
  }

  @CanIgnoreReturnValue
  private <T> T within(Scope inner, Supplier<T> body) {
    Scope outer = scope;
    scope = inner;
    try {
      return body.get();
    } finally {
      scope = outer;
    }
  }

  private static Supplier<Optional<Void>> supplier(Runnable body) {
    return () -> {
      body.run();
      return Optional.empty();
    };
  }
}
