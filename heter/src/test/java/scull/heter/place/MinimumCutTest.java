package scull.heter.place;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Lists;
import com.google.common.primitives.Ints;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import scull.plan.spec.Device;
import scull.plan.spec.HeterSpec;

final class MinimumCutTest {
  private static final ImmutableList<Device> DEVICES =
      Stream.of("cpu", "gpu", "xpu")
          .map(label -> Device.parse(label).orElseThrow())
          .collect(toImmutableList());

  @Property(seed = "1", tries = 400)
  void equalsBruteForce(@ForAll long seed) {
    Random random = new Random(seed);
    Problem problem = randomProblem(random);
    Optional<ImmutableList<Device>> shortest = StageOrder.shortest(problem);
    if (shortest.isEmpty()) {
      return;
    }
    List<Device> devices = new ArrayList<>(shortest.get());
    while (devices.size() < 4 && random.nextInt(3) > 0) {
      devices.add(DEVICES.get(random.nextInt(3)));
    }
    int[] stages = MinimumCut.solve(problem, devices);
    double least =
        allowed(problem, devices)
            .mapToDouble(each -> problem.seconds(devices, each))
            .min()
            .orElseThrow();
    assertThat(isAllowed(problem, devices, stages)).isTrue();
    assertThat(problem.seconds(devices, stages)).isCloseTo(least, within(1e-8 * least));
  }

  @Property(seed = "2", tries = 150)
  void noShorterRowOfDevicesServesThePins(@ForAll long seed) {
    Problem problem = randomProblem(new Random(seed));
    Optional<ImmutableList<Device>> shortest = StageOrder.shortest(problem);
    int fewer = shortest.map(devices -> devices.size() - 1).orElse(4);
    shortest.ifPresent(devices -> assertThat(allowed(problem, devices).findAny()).isPresent());
    assertThat(Lists.cartesianProduct(Collections.nCopies(fewer, DEVICES)))
        .noneMatch(devices -> allowed(problem, devices).findAny().isPresent());
  }

  private static Problem randomProblem(Random random) {
    int count = 3 + random.nextInt(5);
    List<Problem.Node> nodes =
        new ArrayList<>(List.of(new Problem.Node(Optional.of(Device.CPU), 0)));
    List<Problem.Order> orders = new ArrayList<>();
    List<Problem.Traffic> traffic = new ArrayList<>();
    for (int node = 0; node < count; node++) {
      if (node > 0) {
        nodes.add(
            new Problem.Node(
                Optional.of(DEVICES.get(random.nextInt(3)))
                    .filter(device -> random.nextInt(3) == 0),
                random.nextInt(2000)));
      }
      ImmutableList<Integer> readers =
          IntStream.range(node + 1, count)
              .filter(later -> random.nextInt(3) == 0)
              .boxed()
              .collect(toImmutableList());
      for (int reader : readers) {
        orders.add(new Problem.Order(node, reader));
        if (random.nextInt(15) == 0) {
          orders.add(new Problem.Order(reader, node));
        }
      }
      if (!readers.isEmpty()) {
        traffic.add(new Problem.Traffic(random.nextInt(1000), ImmutableList.of(node), readers));
        traffic.add(new Problem.Traffic(random.nextInt(300), readers, readers));
      }
    }
    HeterSpec.Costs costs =
        new HeterSpec.Costs(
            ImmutableMap.of(Device.Kind.CPU, 10.0, Device.Kind.GPU, 100.0, Device.Kind.XPU, 30.0),
            1 + random.nextInt(20),
            1,
            1);
    return new Problem(
        ImmutableList.copyOf(nodes),
        ImmutableList.copyOf(orders),
        ImmutableList.copyOf(traffic),
        costs);
  }

  private static Stream<int[]> allowed(Problem problem, List<Device> devices) {
    List<List<Integer>> choices =
        problem.nodes().stream()
            .map(
                node ->
                    IntStream.range(0, devices.size())
                        .filter(stage -> node.mayRunOn(devices.get(stage)))
                        .boxed()
                        .toList())
            .toList();
    return Lists.cartesianProduct(choices).stream()
        .map(Ints::toArray)
        .filter(stages -> isAllowed(problem, devices, stages));
  }

  private static boolean isAllowed(Problem problem, List<Device> devices, int[] stages) {
    return stages[Problem.READER] == 0
        && problem.orders().stream()
            .allMatch(order -> stages[order.before()] <= stages[order.after()])
        && IntStream.range(0, stages.length)
            .allMatch(node -> problem.nodes().get(node).mayRunOn(devices.get(stages[node])));
  }
}
