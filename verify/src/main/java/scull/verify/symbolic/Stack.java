package scull.verify.symbolic;

import java.util.List;
import scull.ir.shape.Shape;

/**
 * Tensors of one shape, stacked along a new first axis. Each is a lane.
 *
 * @param byRow whether the lanes are matrices, and the first two axes are swapped
 */
record Stack(List<Term> lanes, Shape shape, boolean byRow) {
  Stack(List<Term> lanes, Shape shape) {
    this(lanes, shape, false);
  }

  int size() {
    return lanes.size();
  }

  Shaped lane(int index) {
    return new Shaped(lanes.get(index), shape);
  }
}
