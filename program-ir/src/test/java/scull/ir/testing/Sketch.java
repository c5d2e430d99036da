package scull.ir.testing;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import scull.ir.Block;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.text.TextForm;

/**
 * A main program from a few lines of the text form, with a startup program to match.
 *
 * <p>A variable that the text does not declare gets its type from its name: {@code emb*} is a table
 * of 100 rows of 8, {@code w*} a weight, {@code lr*} and {@code state*} are stored numbers that
 * start at 0.1, {@code i*} are ids, and the rest are batches of rows. What nothing writes or stores
 * is a feed. Gradient and optimizer ops get their roles.
 */
public record Sketch(Program main, Program startup) {
  public static final String SGD =
      "ParamOut: emb = sgd(Param: emb, Grad: emb@GRAD, LearningRate: lr)";

  public static Sketch of(String text) {
    Program parsed = TextForm.parse(text, "sketch");
    Set<String> written =
        parsed.allOps().flatMap(op -> op.outputNames().stream()).collect(toImmutableSet());
    Set<String> declared = new HashSet<>();
    parsed.blocks().forEach(block -> block.vars().forEach(var -> declared.add(var.name())));
    List<Var> vars = new ArrayList<>(parsed.root().vars());
    parsed
        .allOps()
        .flatMap(op -> Stream.concat(op.inputNames().stream(), op.outputNames().stream()))
        .distinct()
        .filter(name -> !declared.contains(name))
        .forEach(name -> vars.add(declaration(name, written.contains(name))));
    List<Var> stored = vars.stream().filter(Var::persistable).toList();
    return new Sketch(
        parsed.withRoot(
            parsed
                .root()
                .withVars(vars)
                .withOps(parsed.root().ops().stream().map(Sketch::withRole).toList())),
        Program.of(
            List.of(
                Block.of(
                    0, Block.NONE, stored, stored.stream().map(Sketch::initializer).toList()))));
  }

  /**
   * A whole training step, with the table {@code emb} and the weight {@code w}.
   *
   * @param lookup the attributes of the table's lookup
   * @param loss ops that make {@code loss} from {@code y}
   * @param update ops that train the table from {@code emb@GRAD}
   */
  public static String training(String lookup, String loss, String update) {
    return """
        a = lookup_table(Ids: i, W: emb) {LOOKUP}
        y = mul(X: a, Y: w)
        LOSS {op_role: 256}
        loss@GRAD = fill_constant() {op_role: 257}
        X@GRAD: a@GRAD, Y@GRAD: w@GRAD = mul_grad(X: a, Y: w, Out@GRAD: loss@GRAD)
        W@GRAD: emb@GRAD = lookup_table_grad(Ids: i, W: emb, Out@GRAD: a@GRAD) {LOOKUP}
        UPDATE
        ParamOut: w = sgd(Param: w, Grad: w@GRAD, LearningRate: lr)
        """
        .replace("LOOKUP", lookup)
        .replace("LOSS", loss)
        .replace("UPDATE", update);
  }

  /** A training step with a sparse lookup and a mean loss. */
  public static String training(String update) {
    return training("is_sparse: true", "loss = mean(X: y)", update);
  }

  private static Var declaration(String name, boolean written) {
    if (name.matches("(emb|w)\\w*")) {
      TensorType type =
          name.startsWith("emb")
              ? TensorType.of(DataType.FLOAT32, 100, 8)
              : TensorType.of(DataType.FLOAT32, 8, 1);
      return Var.of(name, type).with(Var.Flag.PERSISTABLE, true).with(Var.Flag.PARAMETER, true);
    }
    if (name.matches("(lr|state)\\w*")) {
      return Var.of(name, TensorType.of(DataType.FLOAT32, 1)).with(Var.Flag.PERSISTABLE, true);
    }
    TensorType type =
        name.startsWith("i")
            ? TensorType.of(DataType.INT64, -1, 1)
            : TensorType.of(DataType.FLOAT32, -1, 8);
    return Var.of(name, type).with(Var.Flag.FEED, !written);
  }

  private static Op withRole(Op op) {
    if (op.type().endsWith("_grad")) {
      return op.withRole(OpRole.BACKWARD);
    }
    return op.input("Param").isEmpty() ? op : op.withRole(OpRole.OPTIMIZE);
  }

  private static Op initializer(Var var) {
    Op fill =
        var.is(Var.Flag.PARAMETER)
            ? Op.of("uniform_random").with("min", Value.of(-0.5f)).with("max", Value.of(0.5f))
            : Op.of("fill_constant").with("value", Value.of(0.1f));
    return fill.withOutput("Out", var.name());
  }
}
