package scull.cli;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;

import com.google.common.primitives.Bytes;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.text.TextForm;
import scull.serialization.program.ProgramFiles;
import scull.serialization.tensor.TensorHeader;

/** {@code transpile PREFIX}. launcher/tests/gradients trains what Paddle really saves. */
final class SavedForwardTest {
  private static final String PROGRAM =
      """
      var feed: feed_minibatch persistable
      var fetch: fetch_list persistable
      var w: float32[4, 1] persistable
      var b: float32[1] persistable
      var x: float32[-1, 4]
      var kept: float32[-1, 4]
      var y: float32[-1, 1]
      var z: float32[-1, 1]
      var loss: float32[]
      x = feed(X: feed) {col: 0}
      kept = dropout(X: x) {is_test: true, dropout_prob: 0.2}
      y = matmul_v2(X: kept, Y: w)
      z = elementwise_add(X: y, Y: b)
      loss = mean(X: z)
      fetch = fetch(X: loss) {col: 0}
      """;
  private static final String SGD = "optimizer: {type: sgd, learning_rate: 0.2}\n";

  @TempDir private Path folder;

  private static byte[] tensor(long... shape) throws IOException {
    TensorType type = TensorType.of(DataType.FLOAT32, shape);
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    TensorHeader.write(type, out);
    byte[] values = new byte[(int) type.bytes().orElseThrow()];
    Arrays.fill(values, (byte) shape.length);
    out.write(values);
    return out.toByteArray();
  }

  private void saveProgram(String text) throws IOException {
    Files.write(folder.resolve("net.pdmodel"), ProgramFiles.toBytes(TextForm.parse(text, "net")));
  }

  private void saveWeights(byte[]... tensors) throws IOException {
    Files.write(folder.resolve("net.pdiparams"), Bytes.concat(tensors));
  }

  private Outcome transpile(String model, String yaml) throws IOException {
    Path config = Files.writeString(folder.resolve("job.yaml"), yaml);
    return scull(
        "transpile", folder.resolve(model), "--config", config, "-o", folder.resolve("job"));
  }

  private List<String> trained() {
    return ProgramFiles.read(folder.resolve("job/input/main.pb"))
        .allOps()
        .flatMap(op -> op.output("ParamOut").stream())
        .toList();
  }

  @BeforeEach
  void save() throws IOException {
    saveProgram(PROGRAM);
    saveWeights(tensor(1), tensor(4, 1));
  }

  @Test
  void makesAnOrdinaryJobThatStartsFromTheWeights() throws IOException {
    for (String model : List.of("net", "net.pdmodel")) {
      Outcome outcome = transpile(model, SGD);
      outcome.assertDone();
      assertThat(outcome.err()).contains("warning[frozen-layers]: dropout", "trainable-assumed");
    }
    assertThat(trained()).containsExactly("w", "b");
    Path job = folder.resolve("job");
    assertThat(job.resolve("input/values/1")).hasBinaryContent(tensor(4, 1));
    scull("check", job).assertDone();
    scull("explain", job).assertDone();
    scull("mend", job, "-o", folder.resolve("copy")).assertDone();
    scull("diff", job, folder.resolve("copy")).assertDone();
  }

  /** Calling eval() before saving sets both attributes, and saving alone only the first. */
  @Test
  void tellsOfABatchNormHoweverItWasFrozen() throws IOException {
    for (boolean afterEval : List.of(false, true)) {
      saveProgram(
          PROGRAM
              + "var normed: float32[-1, 4]\n"
              + "Y: normed = batch_norm(X: x) {is_test: true, use_global_stats: "
              + afterEval
              + "}");
      assertThat(transpile("net", SGD).err()).contains("warning[frozen-layers]: batch_norm");
    }
  }

  @Test
  void leavesAloneWhatPaddlesNotesCallFrozen() throws IOException {
    Path notes = folder.resolve("net.pdiparams.info");
    Files.writeString(notes, "(dVb\n(dVtrainable\nI00\nssVw\n(dVtrainable\nI01\nss.", US_ASCII);
    transpile("net", SGD).assertDone();
    assertThat(trained()).containsExactly("w");
    Files.writeString(notes, "(dVb");
    transpile("net", SGD).assertFailed(2, "net.pdiparams.info does not hold");
  }

  @Test
  void saysWhatTheSettingsLack() throws IOException {
    transpile("net", "").assertFailed(1, "no optimizer is stated", "optimizer: {type: sgd");
    saveProgram(PROGRAM + "fetch = fetch(X: z) {col: 1}");
    transpile("net", SGD).assertFailed(1, "the model's results are loss [], z [-1, 1]");
    transpile("net", SGD + "loss: z").assertFailed(1, "must be one number", "at job.yaml:2");
    transpile("net", SGD + "loss: loss").assertDone();
  }

  @Test
  void takesOneScheduleForARate() throws IOException {
    String cosine = "{type: cosine, learning_rate: 0.1, T_max: 77}";
    String scheduled = "optimizer: {type: sgd, learning_rate: " + cosine + "}\n";
    for (String yaml : List.of(scheduled, SGD + "schedule: " + cosine)) {
      transpile("net", yaml).assertDone();
      assertThat(folder.resolve("job/job.json")).content().contains("CosineAnnealingDecay", "77");
    }
    transpile("net", scheduled + "schedule: " + cosine).assertFailed(1, "keep one of them");
  }

  @Test
  void refusesWeightsThatAreNotThePrograms() throws IOException {
    saveWeights(tensor(1), tensor(5, 1));
    transpile("net", SGD)
        .assertFailed(2, "float32[5, 1] where the program has \"w\", float32[4, 1]");
    saveWeights(tensor(1));
    transpile("net", SGD).assertFailed(2, "ends before \"w\"");
    byte[] whole = tensor(4, 1);
    saveWeights(tensor(1), Arrays.copyOf(whole, whole.length - 1));
    transpile("net", SGD).assertFailed(2, "is cut off in \"w\"");
    saveWeights(tensor(1), whole, tensor(1));
    transpile("net", SGD).assertFailed(2, "holds more than");
    Files.delete(folder.resolve("net.pdiparams"));
    transpile("net", SGD).assertFailed(2, "net.pdiparams does not exist");
    assertThat(folder.resolve("job")).doesNotExist();
  }
}
