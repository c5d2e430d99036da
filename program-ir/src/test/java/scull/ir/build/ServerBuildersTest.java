package scull.ir.build;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.Test;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.diagnostic.UsageException;
import scull.ir.text.TextForm;

final class ServerBuildersTest {
  private static final TensorType PAIR = TensorType.of(DataType.FLOAT32, 2);

  private final ProgramBuilder b = new ProgramBuilder();
  private final String x = b.variable("x", PAIR);
  private final String y = b.variable("y", PAIR);
  private final String token = b.variable("token", PAIR);

  @Test
  void sendsEachVariableToItsEndpointAndMeetsEachServerOnce() {
    Send.to(b, "b:2, a:1,b:2").dummyOutputs(token).add(x, y, x);

    assertThat(ops())
        .containsExactly(
            "token = send(X: [x, y, x]) {epmap: [\"b:2\", \"a:1\", \"b:2\"], op_role: 4}",
            "Out: [] = send_barrier(X: token) {endpoints: [\"b:2\", \"a:1\"], op_role: 4}");
  }

  @Test
  void receivesEverythingFromOneEndpoint() {
    assertThat(Recv.from(b, "a:1").dummyInputs(token).add(x, y)).containsExactly(x, y);

    assertThat(b.main().root().ops()).extracting(Op::type).containsExactly("recv", "fetch_barrier");
    Op recv = b.main().root().ops().get(0);
    assertThat(recv.texts("epmap")).containsExactly("a:1", "a:1");
    assertThat(recv.inputNames()).containsExactly(token);
  }

  @Test
  void leavesBarriersOutOnRequest() {
    Send.to(b, "a:1").barrier(false).add(x);
    Recv.from(b, "a:1").barrier(false).add(y);

    assertThat(b.main().root().ops()).extracting(Op::type).containsExactly("send", "recv");
  }

  @Test
  void findsTheParamsAndGradsOfItsOptimizers() {
    ListenAndServ.Served served = ListenAndServ.at(b, "a:1").inputs(x).fanIn(3).serve(this::update);

    assertThat(served.params()).containsExactly(y);
    assertThat(served.grads()).containsExactly("half");
    Op listen = b.main().root().ops().get(0);
    assertThat(listen.integer("Fanin", 0)).isEqualTo(3);
    assertThat(listen.subBlocks()).containsExactly(served.block().index());
    assertThat(b.main().blocks().get(1).ops()).extracting(Op::type).containsExactly("scale", "sgd");
  }

  @Test
  void outsideOptimizerModeFindsWhatTheBlockReadsFromOutside() {
    ListenAndServ.Served served =
        ListenAndServ.at(b, "a:1").optimizerMode(false).serve(this::update);

    assertThat(served.params()).containsExactly(x, y).isEqualTo(served.grads());
  }

  @Test
  void refusesMisuse() {
    assertThatThrownBy(() -> Send.to(b, "a:1,b:2").add(x))
        .hasMessageContaining("2 endpoints for 1 variable");
    assertThatThrownBy(() -> Recv.from(b, "a")).hasMessageContaining("not an endpoint");
    assertThatThrownBy(() -> ListenAndServ.at(b, "a:70000"))
        .hasMessageContaining("not an endpoint");
    assertThatThrownBy(() -> ListenAndServ.at(b, "a:1").fanIn(0))
        .isInstanceOf(UsageException.class);
  }

  private void update() {
    String half = b.variable("half", PAIR);
    b.op("scale").input("X", x).output("Out", half).add();
    b.op("sgd").input("Param", y).input("Grad", half).output("ParamOut", y).add();
  }

  private List<String> ops() {
    return b.main().root().ops().stream().map(TextForm::print).toList();
  }
}
