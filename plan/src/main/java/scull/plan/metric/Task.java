package scull.plan.metric;

import java.util.Optional;

/**
 * Something that a model predicts, and the label that says what was true.
 *
 * @param name after the feeds from which the label comes
 * @param shown what a user would want to fetch: the probability, if the model computes one
 * @param column the task's own, if one prediction has a column for each of several tasks
 * @param ignore the label of a sample that has none
 */
record Task(
    String name,
    Goal goal,
    String prediction,
    String shown,
    String label,
    boolean logits,
    boolean classes,
    Optional<Long> column,
    Optional<Long> ignore) {
  enum Goal {
    YES_OR_NO,
    ONE_OF_MANY,
    QUANTITY
  }

  Task named(String other) {
    return new Task(other, goal, prediction, shown, label, logits, classes, column, ignore);
  }

  Task ignoring(long other) {
    return new Task(
        name, goal, prediction, shown, label, logits, classes, column, Optional.of(other));
  }

  Task ofColumn(long index) {
    return new Task(
        name + "_" + index,
        goal,
        prediction,
        shown,
        label,
        logits,
        classes,
        Optional.of(index),
        ignore);
  }
}
