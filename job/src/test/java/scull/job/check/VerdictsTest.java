package scull.job.check;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.testing.Sketch;
import scull.job.Job;
import scull.job.manifest.JobManifest;
import scull.job.manifest.Manifests;
import scull.job.manifest.VerdictEntry;
import scull.plan.facts.Deviation;
import scull.plan.model.Source;
import scull.verify.step.Report;

/** A job may differ from its input as its verdicts say, and in no other way. */
final class VerdictsTest {
  private static final String ADAM =
      "ParamOut: emb = adam(Param: emb, Grad: emb@GRAD, LearningRate: lr)";
  private static final String DECAY =
      """
      d = scale(X: emb) {scale: 0.01, op_role: 2}
      emb@GRAD = sum(X: [emb@GRAD, d]) {op_role: 2}
      """
          + Sketch.SGD;

  private static final String COUNTED = "is_sparse: true, entry: \"show_click_entry:shows:clicks\"";
  private static final String NORMALISED =
      """
    var w2@GRAD: float32[8, 1]
    Y: n = data_norm(X: y, BatchSize: w2)
    BatchSize@GRAD: w2@GRAD = data_norm_grad(X: y, Y@GRAD: n)
    ParamOut: w2 = sgd(Param: w2, Grad: w2@GRAD, LearningRate: lr)
    """;
  private static final String COUNTING =
      """
    a = lookup_table(Ids: i, W: emb) {is_sparse: true}
    Y: y = cvm(X: a, CVM: counts)
    loss = mean(X: y) {op_role: 256}
    loss@GRAD = fill_constant() {op_role: 257}
    X@GRAD: a@GRAD = cvm_grad(CVM: counts, Y@GRAD: loss@GRAD)
    W@GRAD: emb@GRAD = lookup_table_grad(Ids: i, W: emb, Out@GRAD: a@GRAD) {is_sparse: true}
    """
          + Sketch.SGD;

  @ParameterizedTest
  @CsvSource({
    "OTHER_RULE",
    "SERVERS_ADAM",
    "SERVERS_ADAGRAD",
    "FIXED_CONSTANT",
    "FIXED_RATE",
    "WEIGHT_DECAY",
    "ADMISSION",
    "COUNT_COLUMNS",
    "UNCOUNTED_SHOWS",
    "UNSEEDED",
    "ABSENT_ROWS",
    "ACCUMULATED_STATISTICS"
  })
  void aDifferencePassesWithItsDeviationWhateverTheSentencesSay(Deviation.Kind kind) {
    String sgd = Sketch.training(Sketch.SGD);
    String onServers = "tables: {emb: {rule: sgd}}";
    String adam = "tables: {emb: {rule: adam}}";
    Job job =
        switch (kind) {
          case OTHER_RULE -> job(Sketch.training(ADAM), "tables: {emb: {rule: sgd}}");
          case SERVERS_ADAM -> job(Sketch.training(ADAM), adam);
          case ABSENT_ROWS -> job(Sketch.training(ADAM), "");
          case SERVERS_ADAGRAD ->
              job(
                  Sketch.training(ADAM.replace("adam", "adagrad")),
                  "tables: {emb: {rule: adagrad}}");
          case FIXED_CONSTANT ->
              job(
                  Sketch.training(
                      "state = scale(X: state)\n" + ADAM.replace("lr)", "lr, Beta1Tensor: state)")),
                  adam);
          case FIXED_RATE -> job(sgd, "tables: {emb: {learning_rate: 0.25}}");
          case WEIGHT_DECAY -> job(Sketch.training(DECAY), onServers);
          case ADMISSION -> job(sgd, "tables: {emb: {embedx_threshold: 5}}");
          case COUNT_COLUMNS -> job(COUNTING, "");
          case UNCOUNTED_SHOWS ->
              job(Sketch.training(COUNTED, "loss = sum(X: [y, shows, clicks])", DECAY), onServers);
          case UNSEEDED -> job(sgd, "tables: {emb: {rule: sgd, seed: false}}");
          case ACCUMULATED_STATISTICS -> job(Sketch.training(NORMALISED + Sketch.SGD), "");
          default -> throw new AssertionError(kind);
        };
    assertThat(reworded(job, deviation -> true).answer()).isEqualTo(Report.Answer.EQUAL);
    assertThat(reworded(job, deviation -> deviation.kind() != kind).answer())
        .isEqualTo(Report.Answer.DIFFERENT);
  }

  /** Checks the job with "x" for every sentence, and with only some of its deviations. */
  private static Report reworded(Job job, Predicate<Deviation> kept) {
    JobManifest manifest =
        Manifests.job(Path.of(""), requireNonNull(job.files().get("job.json")).toByteArray());
    JobManifest.Common was = manifest.common();
    List<VerdictEntry> verdicts =
        was.verdicts().stream()
            .map(
                verdict ->
                    new VerdictEntry(
                        verdict.parameter(),
                        verdict.home(),
                        "x",
                        verdict.fidelity(),
                        Collections.nCopies(verdict.differences().size(), "x"),
                        verdict.deviations().stream().filter(kept).toList()))
            .toList();
    String text = Manifests.encode(manifest.with(was.withVerdicts(verdicts))).toStringUtf8();
    Map<String, ByteString> files = new HashMap<>(job.files());
    files.put(
        "job.json",
        ByteString.copyFromUtf8(text.replaceAll("\"home\": \".*\"", "\"home\": \"x\"")));
    return Kind.check(files);
  }

  @Test
  void aFixedRateMustBeTheOneThatTheVerdictNames() {
    assertRefused(
        job(Sketch.training(Sketch.SGD), "tables: {emb: {learning_rate: 0.25}}"),
        "tables.pbtxt",
        "0.25",
        "0.1",
        "the rate of \"emb\" differs");
  }

  @Test
  void aScheduleMustBeTheOneThatJobJsonStates() {
    Job job = job(Sketch.training(Sketch.SGD), "schedule: {type: exponential, gamma: 0.5}");
    assertRefused(job, "job.json", "\"gamma\": 0.5", "\"gamma\": 0.6", "the stored \"lr\"");
  }

  @Test
  void aSettingThatScullDoesNotKnowLeavesTheAnswerOpen() {
    Report report =
        edited(
            job(Sketch.training(Sketch.SGD), ""),
            "tables.pbtxt",
            "naive {",
            "naive { weight_bounds: 1");
    assertThat(report.answer()).isEqualTo(Report.Answer.UNKNOWN);
    assertThat(report.diagnostics())
        .singleElement()
        .matches(found -> found.message().contains("weight_bounds"));
  }

  private static Job job(String text, String settings) {
    Sketch sketch = Sketch.of(text);
    Job job = Kind.ASYNC.transpile(Source.of(sketch.main(), sketch.startup()), settings);
    Kind.assertEqual(job, settings);
    return job;
  }

  private static void assertRefused(
      Job job, String file, String old, String changed, String finding) {
    Report report = edited(job, file, old, changed);
    assertThat(report.answer()).isEqualTo(Report.Answer.DIFFERENT);
    assertThat(report.diagnostics()).anyMatch(found -> found.message().contains(finding));
  }

  private static Report edited(Job job, String file, String old, String changed) {
    Map<String, ByteString> files = new HashMap<>(job.files());
    files.put(
        file,
        ByteString.copyFromUtf8(
            requireNonNull(files.get(file)).toStringUtf8().replace(old, changed)));
    return Kind.check(files);
  }
}
