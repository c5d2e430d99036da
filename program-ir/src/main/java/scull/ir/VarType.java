package scull.ir;

import com.google.common.collect.ImmutableList;
import java.util.Optional;

/**
 * What a variable holds.
 *
 * @param tensors one for the tensor-like kinds, any number for a reader, and none otherwise
 * @param elements the element types of a tuple
 */
public record VarType(
    Kind kind, ImmutableList<TensorType> tensors, ImmutableList<DataType> elements) {
  /** The containers that Paddle knows. */
  public enum Kind {
    LOD_TENSOR,
    SELECTED_ROWS,
    FEED_MINIBATCH,
    FETCH_LIST,
    STEP_SCOPES,
    LOD_RANK_TABLE,
    LOD_TENSOR_ARRAY,
    PLACE_LIST,
    READER,
    RAW,
    TUPLE,
    STRING,
    STRINGS,
    VOCAB,
    FEED_LIST,
    SPARSE_COO,
    SPARSE_CSR,
    /** A type that none of the other kinds describes. It is kept in the variable's residue. */
    UNRECOGNIZED
  }

  public static VarType of(Kind kind) {
    return new VarType(kind, ImmutableList.of(), ImmutableList.of());
  }

  public static VarType of(Kind kind, TensorType tensor) {
    return new VarType(kind, ImmutableList.of(tensor), ImmutableList.of());
  }

  public static VarType dense(TensorType tensor) {
    return of(Kind.LOD_TENSOR, tensor);
  }

  public Optional<TensorType> tensor() {
    return tensors.size() == 1 ? Optional.of(tensors.get(0)) : Optional.empty();
  }
}
