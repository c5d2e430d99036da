package scull.pir.graph;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * One op of a PIR program. Its operands and results have no names, only positions. Each is a list
 * of tensors, which is empty where the op has none.
 */
public final class Node {
  /** A weight. Its attributes are {@code name} and {@code persistable}. */
  public static final String PARAMETER = "builtin.parameter";

  public static final String LAYER = "struct_name";
  public static final String CALL_STACK = "op_callstack";

  private final int index;
  private final String type;
  private final Map<String, Object> attributes;
  private final List<List<Tensor>> operands;
  private final List<List<Tensor>> results = new ArrayList<>(1);
  private final boolean hasBlocks;

  Node(
      int index,
      String type,
      Map<String, Object> attributes,
      List<List<Tensor>> operands,
      boolean hasBlocks) {
    this.index = index;
    this.type = type;
    this.attributes = attributes;
    this.operands = operands;
    this.hasBlocks = hasBlocks;
  }

  /** Its position among the ops of the file. */
  public int index() {
    return index;
  }

  /** Such as {@code matmul} for {@code pd_op.matmul}. Other dialects keep their prefix. */
  public String type() {
    return type;
  }

  /** The type without the underscore of an op that works in place. */
  public String plainType() {
    return worksInPlace() ? type.substring(0, type.length() - 1) : type;
  }

  public boolean worksInPlace() {
    return type.endsWith("_");
  }

  public boolean isGradient() {
    return plainType().endsWith("_grad");
  }

  /** Whether it runs ops of its own, as a branch or a loop does. */
  public boolean hasBlocks() {
    return hasBlocks;
  }

  /** Each is a Boolean, Long, Double or String, or a list of such. */
  public Map<String, Object> attributes() {
    return attributes;
  }

  /** Empty if it is absent, or no text. */
  public String text(String attribute) {
    return attributes.get(attribute) instanceof String text ? text : "";
  }

  public ImmutableList<String> callStack() {
    return attributes.get(CALL_STACK) instanceof List<?> lines
        ? ImmutableList.copyOf(Iterables.filter(lines, String.class))
        : ImmutableList.of();
  }

  public List<List<Tensor>> operands() {
    return operands;
  }

  public List<Tensor> operand(int position) {
    return position < operands.size() ? operands.get(position) : List.of();
  }

  public List<List<Tensor>> results() {
    return results;
  }

  public List<Tensor> result(int position) {
    return position < results.size() ? results.get(position) : List.of();
  }

  public Iterable<Tensor> inputs() {
    return Iterables.concat(operands);
  }

  public Iterable<Tensor> outputs() {
    return Iterables.concat(results);
  }

  /**
   * The tensor that its first result overwrites. A detached tensor only shares its memory, and some
   * layers work in place only on their state.
   */
  public Optional<Tensor> overwritten() {
    List<Tensor> target =
        switch (type) {
          case "assign_out_", "where_" -> operand(1);
          case "batch_norm_", "rnn_", "share_data_" -> List.of();
          default -> worksInPlace() ? operand(0) : List.of();
        };
    return target.size() == 1 ? Optional.of(target.get(0)) : Optional.empty();
  }
}
