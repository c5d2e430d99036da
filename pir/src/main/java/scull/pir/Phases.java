package scull.pir;

import com.google.common.collect.Iterables;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import scull.pir.graph.Graph;
import scull.pir.graph.Node;
import scull.pir.graph.Tensor;

/**
 * The nodes of a training program, on either side of the backward pass that Scull derives.
 *
 * @param forward also what was built after the optimizer from the forward pass's values alone
 * @param update with the file's own backward pass
 * @param predictions metrics and real numbers that follow from the data, and that nothing reads
 */
record Phases(List<Node> forward, List<Node> update, List<Tensor> predictions) {
  static Phases of(Graph graph, Training step) {
    Phases phases = new Phases(new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
    Set<Tensor> late = new HashSet<>();
    Set<Tensor> fromData = new HashSet<>();
    for (Node node : graph.nodes()) {
      if (Names.isInput(node)) {
        Iterables.addAll(
            fromData, Iterables.filter(node.outputs(), input -> input.storedAs().isEmpty()));
        continue;
      }
      boolean isLate =
          node.index() > step.seed.index()
              && Iterables.any(
                  node.inputs(), input -> late.contains(input) || input.storedAs().isPresent());
      if (isLate || node.equals(step.seed)) {
        phases.update.add(node);
        Iterables.addAll(late, node.outputs());
        continue;
      }
      phases.forward.add(node);
      if (Iterables.any(node.inputs(), fromData::contains)) {
        Iterables.addAll(fromData, node.outputs());
        node.result(0).stream()
            .filter(
                result -> (result.isReal() || node.type().equals("auc")) && step.isUnread(result))
            .forEach(phases.predictions::add);
      }
    }
    return phases;
  }
}
