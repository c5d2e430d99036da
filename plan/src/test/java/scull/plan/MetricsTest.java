package scull.plan;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.testing.Sketch;
import scull.plan.metric.Metric;
import scull.plan.metric.Metrics;
import scull.plan.metric.Tasks;
import scull.plan.model.Model;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.plan.yaml.JobYaml;

/** Which metrics a model gets, with and without the key in job.yaml. */
final class MetricsTest {
  private static final String HEADS =
      """
      var x: float32[-1, 4] feed
      var click: int64[-1, 1] feed
      var buy: float32[-1, 1] feed
      var both: float32[-1, 2] feed
      var w: float32[4, 1] persistable parameter
      var seen: float32[1] persistable
      var z: float32[-1, 1]
      var p: float32[-1, 1]
      var two: float32[-1, 2]
      var pair: float32[-1, 2]
      var three: float32[-1, 3]
      var soft: float32[-1, 3]
      var loss: float32[1]
      z = mul(X: x, Y: w)
      two = mul(X: x, Y: w)
      three = mul(X: x, Y: w)
      p = sigmoid(X: z)
      y = cast(X: click)
      """;
  private static final String CLICKS = "e = log_loss(Predicted: p, Labels: y)";
  private static final String TWO_TASKS =
      CLICKS + ";f = sigmoid_cross_entropy_with_logits(X: z, Label: buy) {ignore_index: -7}";

  private static Model model(String ops) {
    Sketch sketch = Sketch.of(HEADS + ops.replace(';', '\n') + "\nloss = mean(X: e)\n");
    JobSpec spec = JobSpec.builder().loss("loss").build();
    return Model.of(Source.of(sketch.main(), sketch.startup()), spec, new Diagnostics());
  }

  private static List<Metric> metrics(String yaml, String ops) {
    JobSpec spec = JobYaml.parse(yaml, "job.yaml").build();
    Model model = model(ops);
    Diagnostics diagnostics = new Diagnostics();
    Metrics.check(spec, List.of(model), diagnostics);
    diagnostics.throwIfErrors();
    return Metrics.of(model, spec);
  }

  private static String names(List<Metric> metrics) {
    return String.join(" ", metrics.stream().map(Metric::name).toList());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          e = bce_loss(X: p, Label: y)                                 | click_auc click_log_loss click_calibration | p
          e = sigmoid_cross_entropy_with_logits(X: z, Label: buy)      | buy_auc buy_log_loss buy_calibration       | p
          Softmax: soft, Loss: e = softmax_with_cross_entropy(Logits: three, Label: click) | click_accuracy click_log_loss | three
          d = elementwise_sub(X: buy, Y: z);e = square(X: d)           | buy_mae buy_rmse                           | z
          l = slice(Input: both) {starts: [1]};e = huber_loss(X: z, Y: l) | both_1_mae both_1_rmse                  | z
          d = elementwise_sub(X: p, Y: z);e = square(X: d)             | ''                                         | ''
          l = fill_any_like(X: buy);e = bce_loss(X: p, Label: l)       | ''                                         | ''
          o = fill_any_like(X: z);l = masked_select(X: o, Mask: buy);e = bce_loss(X: p, Label: l) | ''               | ''
          l = masked_select(X: y, Mask: buy);e = bce_loss(X: p, Label: l) | click_auc click_log_loss click_calibration | p
          e = exp(X: z);n = reduce_sum(X: buy);t = elementwise_add(X: seen, Y: n);seen = assign(X: t) | seen        | p
          """)
  void findsThemFromTheOps(String ops, String names, String predictions) {
    assertThat(names(metrics("", ops))).isEqualTo(names);
    assertThat(String.join(" ", Tasks.predictions(model(ops)))).isEqualTo(predictions);
  }

  @Test
  void eachColumnOfALossIsATask() {
    assertThat(metrics("metrics: [auc]", "e = bce_loss(X: two, Label: both)"))
        .extracting(metric -> metric.name() + " " + metric.column().orElseThrow())
        .containsExactly("both_0_auc 0", "both_1_auc 1");
  }

  @Test
  void anAucOpStandsForTheLossOfItsLabel() {
    String ops =
        CLICKS + ";q = scale(X: p);pair = concat(X: [q, p]);a = auc(Predict: pair, Label: click)";

    assertThat(metrics("", ops))
        .extracting(Metric::prediction)
        .containsExactly("pair", "pair", "pair");
    assertThat(Tasks.predictions(model(ops))).containsExactly("p");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          [auc, mae]                                  | click_auc buy_auc click_mae buy_mae
          {g: {type: group_auc, group: click, label: buy}} | g
          {auc: {label: click}, m: {type: mean, of: z}}    | auc m
          []                                          | ''
          """)
  void anEntryGivesAMetricForEachTaskThatItFits(String entries, String names) {
    assertThat(names(metrics("metrics: " + entries, TWO_TASKS))).isEqualTo(names);
  }

  @Test
  void aStatedPairLearnsOfItsLogitsAndItsIgnoredLabel() {
    assertThat(metrics("metrics: {log_loss: {prediction: z, label: buy}}", TWO_TASKS))
        .singleElement()
        .returns(true, Metric::logits)
        .returns(Optional.of(-7L), Metric::ignore);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          {a: {type: aux}}                                 | did you mean "auc"
          {a: {label: click}}                              | needs "type"
          [group_auc]                                      | needs "group"
          {mean: {of: z, label: buy}}                      | has no setting "label"
          {auc: {mask: bye}}                               | did you mean "buy"
          {auc: {label: both}}                             | fits none of the tasks
          {mean: {of: seen}}                               | does not compute for each batch
          {mean: {of: loss, weight: buy}}                  | no value for each sample
          {auc: {prediction: three, label: click}}         | has 3 classes
          {auc: {prediction: two, label: both, column: 2}} | has 2 columns
          {group_auc: {group: x}}                          | cannot match "x"
          {loss: {type: mae, label: buy}}                  | would be called "loss"
          """)
  void refusesWhatCannotBeComputed(String entries, String words) {
    assertThatThrownBy(() -> metrics("metrics: " + entries, TWO_TASKS))
        .isInstanceOfSatisfying(
            ScullException.class,
            refusal ->
                assertThat(refusal.diagnostics().get(0).render()).contains(words, "job.yaml:1"));
  }
}
