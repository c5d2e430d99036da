package scull.report.inspect;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMultiset;
import com.google.common.collect.Multiset;
import com.google.common.collect.Multisets;
import com.google.common.collect.TreeMultiset;
import com.google.common.math.LongMath;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Function;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.analysis.Admission;
import scull.ir.diagnostic.Diagnostics;
import scull.job.Sources;
import scull.job.input.UserProgram;

/**
 * What a program holds. It takes nothing for granted, so it also describes an ill-formed one.
 *
 * @param paddleVersion such as {@code 2.6.2}; old files and development builds record none
 * @param opTypes the ops of all blocks, the commonest type first
 * @param parametersMarked whether the program marks its parameters, or they were inferred
 * @param devices the labels of the ops that have one, the commonest first
 */
public record Inspection(
    Optional<String> paddleVersion,
    ImmutableList<BlockSize> blocks,
    ImmutableMultiset<String> opTypes,
    ImmutableList<Tensor> parameters,
    boolean parametersMarked,
    ImmutableList<Table> tables,
    ImmutableList<Tensor> feeds,
    ImmutableMultiset<String> devices) {
  /** A block's place and size. */
  public record BlockSize(int index, int parent, int ops, int vars) {}

  /** A variable; its type is empty if it is not declared as a tensor. */
  public record Tensor(String name, Optional<TensorType> type) {
    public OptionalLong bytes() {
      return type.isPresent() ? type.get().bytes() : OptionalLong.empty();
    }
  }

  /**
   * An embedding table.
   *
   * @param lookups how many id tensors are looked up in it
   * @param remote whether a lookup asks for it to live on the servers, or already pulls from them
   */
  public record Table(
      String name, OptionalLong rows, OptionalLong width, int lookups, boolean remote) {}

  /** Inspects a program's file, or the main program of a model folder. */
  public static Inspection of(Path fileOrFolder) {
    return of(fileOrFolder, new Diagnostics());
  }

  /** Like {@link #of(Path)}, with warnings if the program is damaged. */
  public static Inspection of(Path fileOrFolder, Diagnostics diagnostics) {
    Path file =
        Files.isDirectory(fileOrFolder) ? Sources.require(fileOrFolder, "main") : fileOrFolder;
    Program program = UserProgram.read(file, diagnostics).program();
    Admission.warnOfDamage(program, file.toString(), diagnostics);
    return of(program);
  }

  public static Inspection of(Program program) {
    Variables variables = new Variables(program);
    return new Inspection(
        paddleVersion(program.version().orElse(0)),
        program.blocks().stream()
            .map(b -> new BlockSize(b.index(), b.parent(), b.ops().size(), b.vars().size()))
            .collect(toImmutableList()),
        tally(program, Op::type),
        variables.parameters(),
        variables.marksParameters(),
        Tables.of(program, variables),
        variables.feeds(),
        tally(program, Op::device));
  }

  public int opCount() {
    return blocks.stream().mapToInt(BlockSize::ops).sum();
  }

  public int varCount() {
    return blocks.stream().mapToInt(BlockSize::vars).sum();
  }

  /** The bytes of the parameters whose size is known. */
  public long parameterBytes() {
    return parameters.stream()
        .mapToLong(parameter -> parameter.bytes().orElse(0))
        .reduce(0, LongMath::saturatedAdd);
  }

  private static Optional<String> paddleVersion(long number) {
    return number < 1_000_000
        ? Optional.empty()
        : Optional.of(number / 1_000_000 + "." + number / 1_000 % 1_000 + "." + number % 1_000);
  }

  private static ImmutableMultiset<String> tally(Program program, Function<Op, String> label) {
    List<String> labels = program.allOps().map(label).filter(text -> !text.isEmpty()).toList();
    Multiset<String> alphabetical = TreeMultiset.create(labels);
    return Multisets.copyHighestCountFirst(alphabetical);
  }
}
