package scull.train;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Lists;
import com.google.common.collect.MultimapBuilder;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import scull.ir.DataType;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.train.gradient.Backward;

/** Writes what follows the gradients, in Paddle's order: clipping, decay, and the optimizers. */
final class Updates {
  private static final TensorType NUMBER = TensorType.of(DataType.FLOAT32, 1);

  private Updates() {}

  static TrainingStep append(
      Backward backward, Program startup, String loss, Assignment assignment) {
    StepWriter out = new StepWriter(backward.program(), startup);
    Map<String, String> clipped = clip(out, backward.gradients(), assignment);
    Map<Rate, String> rates = new LinkedHashMap<>();
    for (String parameter : backward.gradients().keySet()) {
      Optimizer optimizer = assignment.optimizerOf(parameter);
      String rate =
          rates.computeIfAbsent(
              optimizer.rate, own -> out.state(assignment.nameOf(own), NUMBER, own.start));
      new Update(out, parameter, optimizer).write(requireNonNull(clipped.get(parameter)), rate);
    }
    ImmutableMap.Builder<String, Schedule> schedules = ImmutableMap.builder();
    rates.forEach((rate, name) -> rate.schedule.ifPresent(each -> schedules.put(name, each)));
    return new TrainingStep(out.main(), out.startup(), loss, schedules.buildOrThrow());
  }

  private static Map<String, String> clip(
      StepWriter out, Map<String, String> gradients, Assignment assignment) {
    ListMultimap<Clip, String> sharing = MultimapBuilder.linkedHashKeys().arrayListValues().build();
    gradients.keySet().forEach(name -> sharing.put(assignment.optimizerOf(name).clip, name));
    Map<String, String> clipped = new HashMap<>();
    for (Clip clip : sharing.keySet()) {
      List<String> members = sharing.get(clip);
      List<String> results =
          new Clipping(out)
              .apply(clip, Lists.transform(members, name -> requireNonNull(gradients.get(name))));
      for (int index = 0; index < members.size(); index++) {
        clipped.put(members.get(index), results.get(index));
      }
    }
    return clipped;
  }
}
