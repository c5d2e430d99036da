package scull.job.check;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import scull.ir.testing.Sketch;
import scull.job.Job;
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

  @Test
  void theServersAdamNeedsItsVerdict() {
    assertRefused(
        job(Kind.ASYNC, ADAM, ""),
        "job.json",
        "the servers' Adam",
        "it",
        "its verdict does not say so");
  }

  @Test
  void decayOfTheBatchsRowsNeedsItsVerdict() {
    assertRefused(
        job(Kind.SYNC, DECAY, "tables: {emb: {placement: server}}"),
        "job.json",
        "weight decay",
        "it",
        "weight decay reaches only");
  }

  @Test
  void anotherRuleNeedsItsVerdict() {
    assertRefused(
        job(Kind.ASYNC, ADAM, "tables: {emb: {rule: sgd}}"),
        "job.json",
        "in place of",
        "and",
        "the servers apply sgd, where the input has adam");
  }

  @Test
  void aFixedRateMustBeTheOneThatTheVerdictNames() {
    assertRefused(
        job(Kind.ASYNC, Sketch.SGD, "tables: {emb: {learning_rate: 0.25}}"),
        "tables.pbtxt",
        "0.25",
        "0.1",
        "the rate of \"emb\" differs");
  }

  @Test
  void aScheduleMustBeTheOneThatJobJsonStates() {
    Job job = job(Kind.ASYNC, Sketch.SGD, "schedule: {type: exponential, gamma: 0.5}");
    assertRefused(job, "job.json", "\"gamma\": 0.5", "\"gamma\": 0.6", "the stored \"lr\"");
  }

  @Test
  void aSettingThatScullDoesNotKnowLeavesTheAnswerOpen() {
    Report report =
        edited(
            job(Kind.ASYNC, Sketch.SGD, ""), "tables.pbtxt", "naive {", "naive { weight_bounds: 1");
    assertThat(report.answer()).isEqualTo(Report.Answer.UNKNOWN);
    assertThat(report.diagnostics())
        .singleElement()
        .matches(found -> found.message().contains("weight_bounds"));
  }

  private static Job job(Kind kind, String update, String settings) {
    Sketch sketch = Sketch.of(Sketch.training(update));
    Job job = kind.transpile(Source.of(sketch.main(), sketch.startup()), settings);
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
