package scull.passes.speed;

import java.util.ArrayList;
import java.util.List;
import scull.ir.shape.Shape;

/** Like ops that do not depend on each other, and that run as one. */
final class Group {
  /** One result of all the ops, stacked along a new first axis. Each layer of it is a lane. */
  static final class Stack {
    final Group group;
    final Shape shape;
    final int lanes;

    Stack(Group group, Shape shape, int lanes) {
      this.group = group;
      this.shape = shape;
      this.lanes = lanes;
    }
  }

  /** Where a value lies. */
  record Lane(Stack stack, int index) {}

  /** In the order of their lanes. */
  final List<Work> members;

  /** If the one member is a sum: the gradient ops of slices among its addends. */
  final List<Work> parts;

  /** One for each result of a member. */
  final List<Stack> stacks = new ArrayList<>();

  Group(List<Work> members, List<Work> parts) {
    this.members = members;
    this.parts = parts;
  }

  Work first() {
    return members.get(0);
  }

  /** The ops whose operands it reads. */
  List<Work> readers() {
    return parts.isEmpty() ? members : parts;
  }
}
