package scull.verify.symbolic;

import scull.ir.shape.Shape;

/** A value whose shape is certain. */
record Shaped(Term term, Shape shape) {}
