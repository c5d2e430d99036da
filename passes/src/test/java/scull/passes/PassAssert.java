package scull.passes;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
import scull.ir.Attribute;
import scull.ir.Op;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.testing.Sketch;
import scull.ir.text.TextForm;
import scull.plan.Planner;
import scull.plan.ProgramPlan;
import scull.plan.model.Source;
import scull.plan.yaml.JobYaml;

/**
 * Runs a pass on a {@link Sketch}, through the pipeline and its checks, and compares ops.
 * Attributes that the expectation does not name are left out.
 */
public record PassAssert(Function<ProgramPlan, List<Pass>> passes, String yaml) {
  public static PassAssert assertThatPass(Function<ProgramPlan, Pass> pass) {
    return new PassAssert(plan -> List.of(pass.apply(plan)), "");
  }

  public PassAssert given(String jobYaml) {
    return new PassAssert(passes, jobYaml);
  }

  public Result rewrites(String text) {
    return rewrites(Sketch.of(text));
  }

  public Result rewrites(Sketch sketch) {
    ProgramPlan plan =
        Planner.plan(
                List.of(Source.of(sketch.main(), sketch.startup())),
                JobYaml.parse(yaml, "job.yaml").build(),
                new Diagnostics())
            .programs()
            .get(0);
    Role input = new Role("trainer", plan.model().main(), sketch.startup());
    return new Result(
        plan,
        new Pipeline(ImmutableList.copyOf(passes.apply(plan)))
            .run(ImmutableList.of(input), new Diagnostics(), Pipeline.Observer.NONE)
            .get(0));
  }

  public void leaves(String text) {
    rewrites(text).to(text);
  }

  /** What the pass made. */
  public record Result(ProgramPlan plan, Role role) {
    public void to(String expected) {
      compare(role.main().root().ops(), expected);
    }

    public void toStartup(String expected) {
      compare(role.startup().root().ops(), expected);
    }

    /** Compares only the ops of the types that the expectation has. */
    public void toInclude(String expected) {
      Set<String> types =
          TextForm.parse(expected, "expected").allOps().map(Op::type).collect(toImmutableSet());
      compare(
          role.main().root().ops().stream().filter(op -> types.contains(op.type())).toList(),
          expected);
    }

    public List<Op> ops(String type) {
      return role.main().allOps().filter(op -> op.type().equals(type)).toList();
    }
  }

  private static void compare(List<Op> actual, String text) {
    List<Op> expected = TextForm.parse(text, "expected").root().ops();
    assertThat(
            IntStream.range(0, actual.size())
                .mapToObj(
                    i ->
                        TextForm.print(
                            withAttributesOf(
                                i < expected.size() ? expected.get(i) : Op.of(""), actual.get(i))))
                .collect(joining("\n")))
        .isEqualTo(expected.stream().map(TextForm::print).collect(joining("\n")));
  }

  private static Op withAttributesOf(Op pattern, Op op) {
    return new Op(
        op.type(),
        op.inputs(),
        op.outputs(),
        pattern.attributes().stream()
            .flatMap(
                named ->
                    op
                        .attribute(named.name())
                        .map(value -> Attribute.of(named.name(), value))
                        .stream())
            .collect(toImmutableList()),
        op.isTarget(),
        op.residue());
  }
}
