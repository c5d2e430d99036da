package scull.ir.build;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static scull.ir.DataType.BOOL;
import static scull.ir.DataType.FLOAT32;
import static scull.ir.DataType.INT64;

import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.diagnostic.UsageException;
import scull.ir.text.TextForm;

class ProgramBuilderTest {
  private static final TensorType ONE = TensorType.of(FLOAT32, 1);

  private final ProgramBuilder b = new ProgramBuilder();

  @Test
  void buildsMainAndStartupTogether() {
    String ids = b.feed("ids", TensorType.of(INT64, -1, 1).withLodLevel(1));
    String emb = b.parameter("emb", TensorType.of(FLOAT32, 100, 8), Initializer.uniform(-1, 1, 7));
    b.parameter("bias", ONE, Initializer.normal(0, 0.5f, 0));
    b.state("rate", ONE, Initializer.constant(0.1f));
    String rows =
        b.op("lookup_table")
            .input("Ids", ids)
            .input("W", emb)
            .attribute("padding_idx", -1L)
            .attribute("is_sparse", true)
            .attribute("entry", "none")
            .result(TensorType.of(FLOAT32, -1, 8));
    b.op("scale")
        .input("X", rows)
        .output("Out", rows)
        .attribute("scale", 2f)
        .attribute("axis", 1)
        .add();

    assertReads(
        b.main(),
        """
        var ids: int64[-1, 1] lod 1 feed stop_gradient
        var emb: float32[100, 8] persistable parameter
        var bias: float32[1] persistable parameter
        var rate: float32[1] persistable stop_gradient
        var lookup_table@tmp_0: float32[-1, 8]
        lookup_table@tmp_0 = lookup_table(Ids: ids, W: emb) {
            padding_idx: -1L, is_sparse: true, entry: "none", op_role: 0}
        lookup_table@tmp_0 = scale(X: lookup_table@tmp_0) {scale: 2.0, axis: 1, op_role: 0}
        """);
    assertReads(
        b.startup(),
        """
        var emb: float32[100, 8] persistable parameter
        var bias: float32[1] persistable parameter
        var rate: float32[1] persistable stop_gradient
        emb = uniform_random() {min: -1.0, max: 1.0, seed: 7, shape: [100L, 8L], dtype: 5, op_role: 0}
        bias = gaussian_random() {mean: 0.0, std: 0.5, seed: 0, shape: [1L], dtype: 5, op_role: 0}
        rate = fill_constant() {value: 0.1, shape: [1L], dtype: 5, op_role: 0}
        """);
  }

  @Test
  void opsBuiltInArgumentsRunFirst() {
    b.op("outer").input("X", b.op("inner").result(ONE)).add();
    assertThat(b.main().allOps().map(Op::type)).containsExactly("inner", "outer");
  }

  @Test
  void nestsBlocksAndKeepsParametersInBlockZero() {
    String c = b.variable("c", TensorType.of(BOOL, 1));
    Value.BlockRef loop =
        b.block(
            () -> {
              b.variable("h", ONE);
              Value inner =
                  b.block(
                      () ->
                          b.op("f")
                              .input("X", "h", b.parameter("w", ONE, Initializer.constant(0)))
                              .add());
              b.op("if").attribute("sub_block", inner).add();
            });
    b.op("while").input("Condition", c).attribute("sub_block", loop).add();
    Value gradient = b.gradientBlock(loop, () -> b.op("g").input("X", "h", Var.EMPTY).add());
    b.op("while_grad").attribute("sub_block", gradient).add();

    assertReads(
        b.main(),
        """
        var c: bool[1]
        var w: float32[1] persistable parameter
        while(Condition: c) {sub_block: block 1, op_role: 0}
        while_grad() {sub_block: block 3, op_role: 0}
        block 1 parent 0 {
          var h: float32[1]
          if() {sub_block: block 2, op_role: 0}
        }
        block 2 parent 1 {
          f(X: [h, w]) {op_role: 0}
        }
        block 3 parent 0 forward 1 {
          g(X: [h, @EMPTY@]) {op_role: 0}
        }
        """);
  }

  @Test
  void rolesAndDevicesNestAndEndWithTheirScope() {
    b.onDevice(
        "gpu:0",
        () -> {
          b.withRole(OpRole.BACKWARD, () -> b.onDevice("cpu", () -> b.op("a").add()));
          b.op("b").add();
          b.onDevice("", () -> b.op("c").add());
        });
    assertRefused(() -> b.withRole(OpRole.LOSS, () -> b.variable("", ONE)), "build-reserved-name");
    b.op("d").add();

    assertReads(
        b.main(),
        """
        a() {op_role: 1, op_device: "cpu"}
        b() {op_role: 0, op_device: "gpu:0"}
        c() {op_role: 0}
        d() {op_role: 0}
        """);
  }

  @Test
  void freshNamesAvoidDeclaredAndIssuedOnes() {
    b.variable("f@tmp_0", ONE);
    assertThat(List.of(b.freshName("f"), b.op("f").result(ONE), b.freshName("f")))
        .containsExactly("f@tmp_1", "f@tmp_2", "f@tmp_3");
  }

  @Test
  void aRefusedDeclarationChangesNothing() {
    b.feed("x", ONE);
    Program before = b.main();
    assertRefused(
        () -> b.parameter("x", ONE, Initializer.constant(0)),
        "\"x\" is already declared, in block 0");
    assertRefused(
        () -> b.parameter("w", TensorType.of(FLOAT32, -1, 8), Initializer.constant(0)),
        "\"w\" has shape [-1, 8]");
    assertThat(b.main()).isEqualTo(before);
    assertThat(b.startup()).isEqualTo(Program.empty());
  }

  @Test
  void refusesNamesThatAnOpCannotSee() {
    b.feed("label", ONE);
    Value unused = b.block(() -> b.variable("h", ONE));
    assertRefused(
        () -> b.op("f").input("X", "lable"),
        "input X of op f names \"lable\", which is not declared",
        "did you mean \"label\"?");
    assertRefused(() -> b.op("f").attribute("shape", new Value.VarRef("s")), "build-undeclared");
    assertRefused(() -> b.op("f").output("Out", "h"), "belongs to block 1");
  }

  @Test
  void refusesBlocksThatAnOpCannotRun() {
    Value sibling = b.block(() -> {});
    assertRefused(
        () -> b.block(() -> b.op("if").attribute("sub_block", sibling)),
        "names block 1, which is not directly inside block 2");
    assertRefused(() -> b.op("if").attribute("sub_block", new Value.BlockRef(9)), "build-block");
    assertRefused(() -> b.gradientBlock(new Value.BlockRef(0), () -> {}), "build-block");
  }

  @Test
  void refusesMisusedOps() {
    OpBuilder op = b.op("f").input("X").output("Out").attribute("axis", 1);
    assertRefused(() -> op.input("X"), "input X of op f is given twice");
    assertRefused(() -> op.result(ONE), "output Out of op f is given twice");
    assertRefused(() -> op.attribute("axis", 2), "attribute axis of op f is given twice");
    assertRefused(() -> op.attribute(Op.DEVICE, "gpu"), "onDevice");
    assertRefused(b::main, "op f was begun but never added");
    op.add();
    assertRefused(op::add, "build-already-added");
    assertRefused(() -> op.attribute("late", 1), "build-already-added");
    assertRefused(() -> new Initializer(Op.of("assign").withInput("X", "a")), "build-initializer");
    assertReads(b.main(), "Out: [] = f(X: []) {axis: 1, op_role: 0}");
  }

  @ParameterizedTest
  @ValueSource(strings = {"cuda", "GPU", "cpu:0", "gpu:", "gpu:-1"})
  void refusesUnknownDevices(String device) {
    assertRefused(() -> b.onDevice(device, () -> {}), "\"" + device + "\" is not a device");
  }

  private static void assertReads(Program program, String text) {
    assertThat(TextForm.print(program)).isEqualTo(TextForm.print(TextForm.parse(text, "expected")));
  }

  private static void assertRefused(ThrowingCallable call, String... phrases) {
    assertThatThrownBy(call).isInstanceOf(UsageException.class).hasMessageContainingAll(phrases);
  }
}
