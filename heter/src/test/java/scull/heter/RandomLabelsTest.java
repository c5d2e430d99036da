package scull.heter;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableList;
import com.google.common.hash.Hashing;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import scull.heter.step.LinkOps;
import scull.heter.step.Placement;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;
import scull.passes.Role;

/**
 * Runs random programs and their stages on fingerprints in place of tensors. A sum adds
 * fingerprints, so the order of its parts does not matter, and every other op mixes them.
 */
final class RandomLabelsTest {
  private static final ImmutableList<String> LABELS =
      ImmutableList.of("", "", "cpu", "cpu", "gpu", "gpu", "gpu:1", "xpu");

  @Property(seed = "1", tries = 200)
  void everySplitComputesWhatTheProgramDoes(@ForAll long seed) {
    Net net = randomNet(new Random(seed));
    String rules =
        net.source()
            .main()
            .allOps()
            .flatMap(op -> Lookup.forward(op).stream())
            .map(lookup -> lookup.table() + ": {rule: sgd}")
            .distinct()
            .collect(joining(", "));
    String yaml = "heter: {auto_place: " + (seed % 2 == 0) + "}\ntables: {" + rules + "}";
    Splitting split = Splitting.of(net, yaml);
    Program input = split.plan().model().main();
    Map<String, Long> expected = new TreeMap<>();
    run(input.root().ops(), start(input), expected);

    int last = split.stages().size() - 1;
    List<Map<String, Long>> scopes =
        split.stages().stream().map(stage -> start(stage.main())).toList();
    Map<String, Long> found = new TreeMap<>();
    for (int stage = 0; stage <= last; stage++) {
      run(
          split.stages().get(stage).main().blocks().get(stage == 0 ? 0 : 1).ops(),
          scopes.get(stage),
          found);
      if (stage < last) {
        deliver(split, stage, stage + 1, scopes);
      }
    }
    for (int stage = last - 1; stage >= 0; stage--) {
      deliver(split, stage + 1, stage, scopes);
      run(
          split.stages().get(stage).main().blocks().get(stage == 0 ? 1 : 2).ops(),
          scopes.get(stage),
          found);
    }
    assertThat(found).isEqualTo(expected);
    assertThat(Splitting.of(net, yaml).stages()).isEqualTo(split.stages());
    if (last > 0) {
      checkPins(split, input);
      split.stages().forEach(RandomLabelsTest::checkNothingIsSpare);
    }
  }

  private static Net randomNet(Random random) {
    Net net = new Net().op("", "v0", "mul", "x", "w0");
    int count = 3 + random.nextInt(25);
    for (int index = 1; index <= count; index++) {
      String device = LABELS.get(random.nextInt(LABELS.size()));
      String out = "v" + index;
      String recent = "v" + Math.max(0, index - 1 - random.nextInt(2));
      net.declare(out, "float32[-1, " + (1 << random.nextInt(6)) + "]");
      switch (random.nextInt(7)) {
        case 0 ->
            net.declare(out, "float32[-1, 8]")
                .op(
                    device,
                    out,
                    "lookup_table",
                    "ids" + random.nextInt(3),
                    "emb" + random.nextInt(2));
        case 1, 2 -> net.op(device, out, "mul", recent, "w" + random.nextInt(4));
        case 3 -> net.op(device, out, "tanh", recent);
        case 4 -> net.op(device, out, "assign_value");
        default -> net.op(device, out, "elementwise_mul", recent, "v" + random.nextInt(index));
      }
    }
    return net.op("", "loss", "elementwise_add", "v" + count, "v0");
  }

  /** Feeds, and what is stored: a weight arrives under its own name or in its buffer. */
  private static Map<String, Long> start(Program program) {
    Map<String, Long> scope = new HashMap<>();
    program.root().vars().stream()
        .filter(var -> var.persistable() || var.is(Var.Flag.FEED))
        .forEach(var -> scope.put(var.name(), mix(var.name().replace("scull.received.", ""))));
    return scope;
  }

  private static void run(List<Op> ops, Map<String, Long> scope, Map<String, Long> results) {
    Function<String, Long> value = name -> requireNonNull(scope.get(name), name);
    for (Op op : ops) {
      List<Long> inputs = op.inputNames().stream().map(value).toList();
      switch (op.type()) {
        case LinkOps.LISTEN, LinkOps.SEND, RemoteOps.SEND -> {}
        case "sum", "assign" ->
            scope.put(op.outputNames().get(0), inputs.stream().mapToLong(Long::longValue).sum());
        case "sgd" ->
            results.merge(
                op.input("Param").get(0), value.apply(op.input("Grad").get(0)), Long::sum);
        case "lookup_table", RemoteOps.PULL -> {
          for (int i = 0; i < RemoteOps.ids(op).size(); i++) {
            scope.put(op.outputNames().get(i), mix(inputs.get(i), op.input("W")));
          }
        }
        case "lookup_table_grad" ->
            scope.put(op.outputNames().get(0), mix(inputs.get(0), inputs.get(2)));
        case RemoteOps.PUSH -> {
          for (int i = 0; i < RemoteOps.gradients(op).size(); i++) {
            results.merge(
                "rows", mix(inputs.get(i), value.apply(RemoteOps.gradients(op).get(i))), Long::sum);
          }
        }
        default ->
            op.outputs()
                .forEach(
                    slot ->
                        slot.arguments()
                            .forEach(name -> scope.put(name, mix(op.type(), slot.name(), inputs))));
      }
      if (op.outputNames().contains("loss") && !op.type().equals(LinkOps.LISTEN)) {
        results.put("loss", value.apply("loss"));
      }
    }
    for (String table : List.of("emb0", "emb1")) {
      Optional.ofNullable(results.remove(table))
          .ifPresent(gradient -> results.merge("rows", gradient, Long::sum));
    }
  }

  private static long mix(Object... parts) {
    return Hashing.farmHashFingerprint64()
        .hashString(Arrays.toString(parts), StandardCharsets.UTF_8)
        .asLong();
  }

  /** Also checks that the receiver lacks each value, and reads or relays it. */
  private static void deliver(Splitting split, int from, int to, List<Map<String, Long>> scopes) {
    Set<String> used = new HashSet<>();
    split
        .stages()
        .get(to)
        .main()
        .allOps()
        .forEach(
            op -> {
              used.addAll(op.inputNames());
              used.addAll(op.texts("send_var_name"));
              used.addAll(op.type().equals(RemoteOps.PUSH) ? op.outputNames() : List.of());
            });
    for (String name : split.sent(from, to)) {
      assertThat(used).contains(name);
      assertThat(scopes.get(to).put(name, requireNonNull(scopes.get(from).get(name), name)))
          .as(name)
          .isNull();
    }
  }

  private static void checkPins(Splitting split, Program input) {
    Dataflow placed = Dataflow.of(split.placed());
    for (Op op : input.root().ops()) {
      if (!op.device().isEmpty()) {
        Placement.of(placed.op(placed.writers(op.outputNames().get(0)).get(0)))
            .ifPresent(
                placement ->
                    assertThat(split.devices().get(placement.stage())).isEqualTo(op.device()));
      }
    }
  }

  private static void checkNothingIsSpare(Role stage) {
    List<String> declared = stage.main().root().vars().stream().map(Var::name).toList();
    assertThat(stage.startup().root().vars()).allMatch(var -> declared.contains(var.name()));
    List<String> mentioned =
        stage
            .main()
            .allOps()
            .flatMap(op -> Stream.concat(op.inputNames().stream(), op.outputNames().stream()))
            .toList();
    assertThat(stage.main().root().vars())
        .allMatch(
            var ->
                mentioned.contains(var.name())
                    || var.is(Var.Flag.FEED)
                    || var.name().equals("scull.loss_total"));
  }
}
