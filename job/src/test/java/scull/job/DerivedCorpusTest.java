package scull.job;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.HashMultimap;
import com.google.common.collect.ImmutableMultiset;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.SetMultimap;
import com.google.common.collect.Sets;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.Slot;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.testing.Fixtures;
import scull.plan.Planner;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.train.gradient.Backward;

/**
 * Strips each corpus model of its gradient ops, and derives them again. Every parameter's gradient
 * must then be the same expression as Paddle's, but for the order of the terms of a sum, and lead
 * to the same verdicts.
 */
final class DerivedCorpusTest {
  private static final int MOST_OPS_PLANNED = 2000;
  private static final ImmutableSet<String> BOOKKEEPING =
      ImmutableSet.of(OpRole.ATTRIBUTE, Op.ROLE_VARS, Op.CALL_STACK, Op.DEVICE, "op_namescope");

  @TestFactory
  Stream<DynamicTest> gradientsArePaddlesOwn() throws IOException {
    try (Stream<Path> entries = Files.list(Fixtures.shared("corpus/models"))) {
      List<Path> models = entries.filter(Files::isDirectory).sorted().toList();
      assertThat(models).hasSize(34);
      return models.stream()
          .map(
              model -> DynamicTest.dynamicTest(model.getFileName().toString(), () -> check(model)));
    }
  }

  private static void check(Path model) {
    Source source = Sources.read(model);
    Program paddles = source.main().mapOps(op -> op.role().isUpdate() ? List.of() : List.of(op));
    Program forward = paddles.mapOps(op -> op.role().isBackward() ? List.of() : List.of(op));
    Backward derived =
        Backward.of(forward, source.loss().orElseThrow(), Backward.trainable(forward));
    assertThat(derived.gradients().keySet())
        .containsExactlyInAnyOrderElementsOf(
            source.main().allOps().flatMap(op -> op.output("ParamOut").stream()).toList());

    Expressions expressions = new Expressions(paddles, derived.program());
    Map<String, Integer> expected = expressions.of(paddles);
    Map<String, Integer> found = expressions.of(derived.program());
    assertThat(derived.gradients().values())
        .allMatch(name -> expected.containsKey(name) && expected.get(name).equals(found.get(name)));
    if (paddles.root().ops().size() < MOST_OPS_PLANNED) {
      assertThat(verdicts(source, withUpdatesOf(source.main(), derived.program())))
          .isEqualTo(verdicts(source, source.main()));
    }
  }

  private static Program withUpdatesOf(Program paddles, Program derived) {
    return derived.withRootOps(
        Stream.concat(derived.allOps(), paddles.allOps().filter(op -> op.role().isUpdate()))
            .toList());
  }

  private static List<String> verdicts(Source source, Program main) {
    JobSpec spec = JobSpec.builder().mode(Mode.SYNC).trainers(2).feeds(source.feeds()).build();
    return Planner.plan(List.of(Source.of(main, source.startup())), spec, new Diagnostics())
        .verdicts()
        .stream()
        .map(each -> each.parameter() + " " + each.fidelity() + " " + each.home())
        .toList();
  }

  /** Gives equal expressions the same number. */
  private static final class Expressions {
    private final Map<Object, Integer> numbers = new HashMap<>();
    private final SetMultimap<String, String> slots = HashMultimap.create();
    private final SetMultimap<String, String> attributes = HashMultimap.create();

    /** Scull may pass a kernel more slots than Paddle does, and either may spell out a default. */
    Expressions(Program paddles, Program derived) {
      for (Op op : backward(paddles)) {
        op.inputs().stream()
            .filter(slot -> !slot.arguments().isEmpty())
            .forEach(slot -> slots.put(op.type(), slot.name()));
      }
      // Scull gives each use of a recurrent layer a variable of its own for these masks.
      slots.remove("rnn_grad", "DropoutState");
      SetMultimap<String, String> theirs = attributeNames(paddles);
      SetMultimap<String, String> ours = attributeNames(derived);
      for (String type : theirs.keySet()) {
        Set<String> both = Sets.intersection(theirs.get(type), ours.get(type));
        attributes.putAll(type, Sets.difference(both, BOOKKEEPING));
      }
    }

    /** For each variable that a gradient op writes. */
    Map<String, Integer> of(Program program) {
      Dataflow flow = Dataflow.of(program);
      Map<String, Integer> values = new HashMap<>();
      for (Op op : backward(program)) {
        List<Object> call = new ArrayList<>(List.of(op.type()));
        for (String slot : new TreeSet<>(slots.get(op.type()))) {
          List<Object> arguments =
              op.input(slot).stream()
                  .<Object>map(name -> values.containsKey(name) ? values.get(name) : name)
                  .toList();
          call.add(op.type().equals("sum") ? ImmutableMultiset.copyOf(arguments) : arguments);
        }
        new TreeSet<>(attributes.get(op.type())).forEach(name -> call.add(op.attribute(name)));
        int called = number(call);
        for (Slot slot : op.outputs()) {
          for (int index = 0; index < slot.arguments().size(); index++) {
            String name = slot.arguments().get(index);
            boolean isSparse = flow.var(name).filter(var -> var.isSparse()).isPresent();
            values.put(name, number(List.of(called, slot.name(), index, isSparse)));
          }
        }
      }
      return values;
    }

    private int number(Object expression) {
      numbers.putIfAbsent(expression, numbers.size());
      return numbers.get(expression);
    }

    private static SetMultimap<String, String> attributeNames(Program program) {
      SetMultimap<String, String> names = HashMultimap.create();
      for (Op op : backward(program)) {
        op.attributes().forEach(attribute -> names.put(op.type(), attribute.name()));
      }
      return names;
    }

    private static List<Op> backward(Program program) {
      return program.allOps().filter(op -> op.role().isBackward()).toList();
    }
  }
}
