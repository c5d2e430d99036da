package scull.ir.batch;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Slots;
import scull.ir.testing.Sketch;

/**
 * What cannot be tried on Paddle, such as a program that fits batches of one size alone. The rules
 * themselves are held against Paddle in launcher/tests/batch.
 */
final class BatchAnalysisTest {
  private static final String SIZE =
      """
      var n: int32[2]
      var k: int32[]
      var size: float32[]
      n = shape(Input: x)
      k = slice(Input: n) {axes: [0], starts: [0], ends: [1], decrease_axis: [0]}
      """;

  /** Each row has the shape of the feed x, ops that make z, and the op that ties its samples. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          -1, 8     | z = never_seen(X: x)                                              | never_seen
          -1, 8     | v = never_seen(X: w);z = mul(X: x, Y: v)                          |
          -1, 8     | z = relu(X: x, Extra: x)                                          | relu
          -1, 8     | Out: y, Extra: z = relu(X: x)                                     | relu
          -1, 8     | y = cumsum(X: x) {axis: 0};n = relu(X: y);z = relu(X: x)          |
          -1, 8     | z = gather(X: x, Index: i)                                        | gather
          -1, 8     | z = softmax(X: x) {axis: 7}                                       | softmax
          -1, -1, 8 | z = flip(X: x) {axis: [0]}                                        | flip
          -1, -1, 8 | z = flip(X: x) {axis: [1]}                                        |
          32, 8     | z = flip(X: x) {axis: [0]}                                        | flip
          32, 32    | y = transpose2(X: x) {axis: [1, 0]};z = flip(X: y) {axis: [0]}    |
          32, 32    | y = transpose2(X: x) {axis: [1, 0]};z = flip(X: y) {axis: [1]}    | flip
          32, 8     | y = reshape2(X: x) {shape: [32, -1, 2]};z = flip(X: y) {axis: [1]} |
          32, 8     | y = reshape2(X: x) {shape: [64, 4]};z = flip(X: y) {axis: [1]}    |
          32, 8     | z = reshape2(X: x) {shape: [16, -1]}                              | reshape2
          32, 8     | y = fill_constant() {shape: [32, 8]};z = sum(X: [x, y])           |
          32, 8     | y = uniform_random() {shape: [32, 8]};z = sum(X: [x, y])          | sum
          32, 8     | y = concat(X: [x, x]) {axis: 0};z = slice(Input: y) {axes: [0], starts: [32], ends: [64]} |
          32, 8     | y = concat(X: [x, x]) {axis: 0};z = slice(Input: y) {axes: [0], starts: [16], ends: [48]} | slice
          -1, 8     | z = reshape2(X: x) {shape: [10, 8]}                               |
          -1, 8     | z = reshape2(X: x) {shape: [10, -1]}                              | mean
          -1, 8     | y = reshape2(X: x) {shape: [10, -1]};z = concat(X: [y, x]) {axis: 1} |
          """)
  void namesTheOpThatTiesSamples(String shape, String ops, String culprit) {
    Dataflow flow = flow("var x: float32[" + shape + "] feed;" + ops + ";loss = mean(X: z)");

    assertThat(of(flow).cause().map(cause -> flow.op(cause.op()).type()).orElse(null))
        .isEqualTo(culprit);
  }

  @Test
  void listsTheTotalsThatTrainersWouldHaveToCombine() {
    BatchAnalysis found =
        of(flow("a = mean(X: x);b = reduce_sum(X: x);unused = mean(X: x);loss = sum(X: [a, b])"));

    assertThat(found.cause().map(Cause::how).orElseThrow()).startsWith("adds a mean and a sum");
    assertThat(found.totals())
        .containsExactly(
            new Total("mean", "a", Total.Weight.ELEMENTS, "x"),
            new Total("reduce_sum", "b", Total.Weight.NONE, ""));
  }

  @ParameterizedTest
  @CsvSource({"z, false", "v, true", "m, true"})
  void aClippedGradientTiesSamplesIfItIsASumOverThem(String clipped, boolean ties) {
    Program main =
        flow("v = relu(X: w);z = mul(X: x, Y: v);m = mean(X: z);loss = sqrt(X: m)").program();
    String gradient = Slots.gradientOf(clipped);
    List<Op> ops = new ArrayList<>(main.root().ops());
    ops.add(
        Op.of("clip")
            .withInput("X", gradient)
            .withOutput("Out", gradient)
            .withRole(OpRole.UNSPECIFIED));

    assertThat(of(Dataflow.of(main.withRootOps(ops))).totals().isEmpty()).isEqualTo(ties);
  }

  @Test
  void aTotalThatIsComputedAgainForTheBackwardPassIsNotCombined() {
    String root = "m = mean(X: x);loss = sqrt(X: m)";

    assertThat(of(flow(root)).totals()).isNotEmpty();
    assertThat(of(flow(root + ";m.subprog_0 = mean(X: x)")).totals()).isEmpty();
  }

  @Test
  void aSumOverZeroPaddingMasksNothingAfterwards() {
    String pooled =
        """
        var x: float32[-1, 8] lod 1 feed
        zero = fill_constant() {shape: [1], value: 0.0}
        Out: padded, Length: lengths = sequence_pad(X: x, PadValue: zero) {padded_length: -1}
        pooled = reduce_sum(X: padded) {dim: [1], keep_dim: true}
        both = elementwise_add(X: padded, Y: OTHER)
        again = reduce_sum(X: both) {dim: [1]}
        loss = mean(X: again)""";

    assertThat(of(flow(pooled.replace("OTHER", "padded"))).cause()).isEmpty();
    assertThat(of(flow(pooled.replace("OTHER", "pooled"))).cause()).isPresent();
  }

  @Test
  void aTiedLossIsStillWeighedAsWhatItIsNearest() {
    String lessOne =
        SIZE
            + """
            k = scale(X: k) {bias: -1.0}
            size = cast(X: k)
            s = reduce_sum(X: x)
            loss = elementwise_div(X: s, Y: size)""";

    assertThat(of(flow(lessOne)).totals()).isEmpty();
    assertThat(of(flow(lessOne)).summed()).isEmpty();
    assertThat(of(flow("Y: y = batch_norm(X: x);loss = reduce_sum(X: y)")).summed()).isNotEmpty();
  }

  /** Each loop would be visited twice for each visit to the one around it. */
  @Test
  void deeplyNestedLoopsEnd() {
    Program plain = Sketch.of("x = relu(X: x0)\nloss = mean(X: x)").main();
    List<Block> blocks = new ArrayList<>();
    int depth = 60;
    for (int index = 0; index <= depth; index++) {
      Op loop = Op.of("while").with("sub_block", new Value.BlockRef(index + 1));
      Op grow = Op.of("concat").withInput("X", "x", "x").withOutput("Out", "x");
      Op reset = Op.of("relu").withInput("X", "x0").withOutput("Out", "x");
      List<Op> ops = plain.root().ops();
      blocks.add(
          index == 0
              ? plain.root().withOps(List.of(ops.get(0), loop, ops.get(1)))
              : Block.of(
                  index,
                  index - 1,
                  List.of(),
                  index < depth ? List.of(reset, loop) : List.of(grow.with("axis", Value.of(1)))));
    }

    assertThat(of(Dataflow.of(Program.of(blocks))).cause()).isPresent();
  }

  @Test
  void noRuleFailsOnOpsThatMakeNoSense() {
    Program base =
        Sketch.of(
                SIZE
                    + """
                    var cube: float32[-1, -1, 1] feed
                    var one: float32[]
                    one = mean(X: w)
                    loss = sum(X: [cube, i])""")
            .main();
    List<String> names = List.of("x", "x", "n", "k", "cube", "one", "i", "w");
    List<String> inputs =
        Rules.words(
            """
            X Y x Input Index Label Logits W Ids Operands Value AddValue Condition Mask Target Vec
            PreState PadValue Length Start End Step In Values""");
    List<String> settings =
        Rules.words(
            """
            axis axes dim shape starts ends sections paddings k repeat_times decrease_axis Axis
            begin_norm_axis x_num_col_dims start_axis stop_axis output_dim_idx maxlen""");
    Random random = new Random(1);
    for (String type : Rules.types()) {
      for (int trial = 0; trial < 60; trial++) {
        Op op = Op.of(type).withOutput("Out", "loss").withOutput("Y", "loss");
        for (String slot : inputs) {
          if (random.nextInt(8) > 0) {
            op = op.withInput(slot, names.get(random.nextInt(names.size())));
          }
        }
        for (String name : settings) {
          List<Integer> numbers =
              Stream.generate(() -> random.nextInt(6) - 2).limit(random.nextInt(3)).toList();
          op = op.with(name, Value.ints(numbers));
        }
        List<Op> ops = new ArrayList<>(base.root().ops());
        ops.set(ops.size() - 1, op);
        BatchAnalysis found = of(Dataflow.of(base.withRootOps(ops)));
        assertThat(found.cause().isPresent() || found.totals().isEmpty()).isTrue();
      }
    }
  }

  private static Dataflow flow(String text) {
    return Dataflow.of(Sketch.of(text.replace(';', '\n')).main());
  }

  private static BatchAnalysis of(Dataflow flow) {
    return BatchAnalysis.of(flow, List.of("loss"));
  }
}
