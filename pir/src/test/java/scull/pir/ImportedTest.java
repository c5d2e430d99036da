package scull.pir;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import java.util.List;
import java.util.Map;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.UsageException;
import scull.ir.limit.Limit;

final class ImportedTest {
  private final PirFile file = new PirFile();
  private final int x = file.feed("x");

  @Test
  void keepsOnlyWhatTheResultNeeds() {
    file.feed("unread");
    file.op("fft_r2c", x);
    file.op("tanh", x);
    file.op("fetch", Map.of("name", "y"), "-1, 2", file.op("relu", x));
    Imported imported = file.read();
    assertThat(types(imported)).containsExactly("relu");
    assertThat(imported.feeds()).containsExactly("x", "unread");
    assertThat(imported.results()).containsExactly("y");
  }

  @Test
  void refusesEverythingAtOnceWithItsLayer() {
    int first = file.op("fft_r2c", Map.of("struct_name", "/Net/Mixer/"), "-1, 2", x);
    int second = file.op("fft_r2c", Map.of("struct_name", "/Net/Head/"), "-1, 2", first);
    int novel = file.op("relu", Map.of("leak", 0.5), "-1, 2", second);
    int extra = file.op("tanh", novel, x);
    file.op("concat", extra, x);
    assertThat(catchThrowableOfType(ScullException.class, file::read).diagnostics())
        .extracting(Diagnostic::message)
        .containsExactly(
            "Scull cannot import the op pd_op.fft_r2c, in Net/Mixer, Net/Head",
            "Scull cannot import the op pd_op.relu with the attribute leak",
            "Scull cannot import the op pd_op.tanh with an operand at position 1",
            "Scull cannot import the op pd_op.concat with a computed axis");
  }

  @Test
  void anOpThatMayHaveAnEffectIsNeverDropped() {
    file.op("exponential_", file.state("noise"));
    file.op("while", x);
    file.extendLast("'regions':[]");
    file.op("assign_out_", x, file.state("last"));
    file.op("relu", x);
    assertThatThrownBy(file::read).hasMessageContainingAll("pd_op.exponential_", "pd_op.while");
  }

  @Test
  void aWriteToAWeightIsKept() {
    file.op("assign_out_", file.op("tanh", x), file.state("last"));
    file.op("relu", x);
    assertThat(file.read().program().root().ops())
        .extracting(op -> op.outputNames().get(0))
        .containsExactly("tanh_0.tmp_0", "last", "relu_0.tmp_0");
  }

  @Test
  void laterReadersSeeAChangeInPlace() {
    int y = file.op("tanh", x);
    file.op("relu_", y);
    file.op("exp", y);
    assertThat(types(file.read())).containsExactly("tanh", "relu", "exp");
  }

  @Test
  void aScaleIsTheUpdatesOnlyIfTheForwardPassLacksIt() {
    train(gradient -> file.scale(file.scale(gradient, 3), 0.5));
    assertThat(file.read().program().root().ops())
        .filteredOn(op -> op.type().equals("scale"))
        .extracting(op -> op.role() + " " + op.number("scale", 0))
        .containsExactly("FORWARD 3.0", "BACKWARD 3.0", "OPTIMIZE 0.5");
  }

  @Test
  void theLossIsMarkedAndNamed() {
    train(gradient -> file.scale(gradient, 3));
    assertThat(file.read().program().root().ops())
        .filteredOn(op -> op.role() == OpRole.LOSS)
        .flatExtracting(Op::outputNames)
        .containsExactly("loss");
  }

  @Test
  void aBackwardPassThatIsNotTheGradientIsRefused() {
    train(gradient -> file.scale(gradient, -3));
    assertThatThrownBy(file::read).hasMessageContainingAll("pir-backward", "updates w by");
  }

  @Test
  void theGradientOfASecondLossIsNotDropped() {
    train(
        gradient -> {
          int seed = file.op("full_like", Map.of(), "", x, file.constant(1));
          int other = file.op("mean_all_grad", x, seed);
          return file.op("add_n", file.list(file.scale(gradient, 3), other));
        });
    assertThatThrownBy(file::read).hasMessageContaining("pd_op.mean_all_grad");
  }

  @Test
  void anUpdateMayNotReadOtherGradients() {
    train(gradient -> file.op("add", file.scale(gradient, 3), file.op("tanh", gradient)));
    assertThatThrownBy(file::read).hasMessageContaining("error[pir-");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          ]}]}]}}     | ]}]         | it is cut off
          ]}]}]}}     | ]}]}]}}{}   | more after its closing
          "pir"       | "other"     | does not say "pir"
          "ops"       | "opts"      | no list of ops
          "I":[{"%":1 | "I":[{"%":7 | in op 1, the value 7 is read before
          "%":2       | "%":1       | in op 1, the value 1 is given twice
          [-1, 2]     | [-1, 0.5]   | in op 0, an extent is not a whole number
          """)
  void damageIsNamed(String sound, String damaged, String words) {
    file.op("relu", x);
    assertThatThrownBy(() -> PirFile.read(file.text().replace(sound, damaged)))
        .isInstanceOf(UsageException.class)
        .hasMessageContainingAll("damaged-pir", "main.json", words);
  }

  /** The first op is damaged, so only a count that comes before all else can name the limit. */
  @Test
  void tooManyOpsAreRefusedBeforeAnyIsBuilt() {
    String ops = "{\"padding\":\"---------\"},".repeat((int) Limit.OPS.most());
    assertThatThrownBy(() -> PirFile.read(file.text().replace("\"ops\":[", "\"ops\":[" + ops)))
        .hasMessageContainingAll("over-limit", "5,000,000 ops");
  }

  @Test
  void namesMustDiffer() {
    file.op("add", x, file.parameter("x"));
    assertThatThrownBy(file::read).hasMessageContainingAll("pir-name", "\"x\"");
  }

  @Test
  void aNewerFormatIsReadWithAWarning() {
    file.op("relu", x);
    assertThat(file.read().warnings()).isEmpty();
    assertThat(PirFile.read(file.text().replace("\"version\":4", "\"version\":5")).warnings())
        .extracting(Diagnostic::code)
        .containsExactly("pir-version");
  }

  @Test
  void anEditorsEncodingChangesNothing() {
    file.op("relu", x);
    String edited = file.text().replace(",", ",\r\n  ");
    for (byte[] content : List.of(edited.getBytes(UTF_16), ("\uFEFF" + edited).getBytes(UTF_8))) {
      assertThat(Imported.isPir(content)).isTrue();
      assertThat(Imported.read(content, "main.json")).isEqualTo(file.read());
    }
  }

  /**
   * Trains {@code mean(x * (3 * w))}. The function leads from the gradient of {@code 3 * w} to SGD.
   */
  private void train(IntUnaryOperator rest) {
    int rate = file.state("rate");
    int weight = file.parameter("w");
    int tripled = file.scale(weight, 3);
    int product = file.op("multiply", x, tripled);
    int loss = file.op("mean_all", Map.of(), "", product);
    int seed = file.op("full_like", Map.of(), "", loss, file.constant(1));
    int spread = file.op("mean_all_grad", product, seed);
    int gradient = file.op("multiply_grad", Map.of(), "2", x, tripled, spread);
    file.op(
        "sgd_", Map.of("multi_precision", false), "2", weight, rate, rest.applyAsInt(gradient), 0);
  }

  private static List<String> types(Imported imported) {
    return imported.program().allOps().map(Op::type).toList();
  }
}
