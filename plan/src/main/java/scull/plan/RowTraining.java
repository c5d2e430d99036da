package scull.plan;

import com.google.common.collect.ImmutableList;
import java.util.Optional;
import scull.ir.Op;

/**
 * How one program's own optimizer trains the rows of a remote table.
 *
 * @param optimizer the op that runs on a batch's rows
 * @param decay the ops that add weight decay to the gradient, in order
 * @param gradient the variable from which those ops, or else the optimizer, take the gradient
 * @param merged whether that gradient is clipped or scaled, and so has one row for each distinct id
 * @param sparse whether the optimizer gets sparse rows, for which Paddle has other kernels
 * @param unkept the slot of a momentum that is zero at every step, so that no row holds it
 */
public record RowTraining(
    Op optimizer,
    ImmutableList<Op> decay,
    String gradient,
    boolean merged,
    boolean sparse,
    Optional<String> unkept) {}
