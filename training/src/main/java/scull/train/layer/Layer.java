package scull.train.layer;

/** A function with weights. It makes them when it is first applied, and shares them after that. */
public interface Layer {
  /** Adds the layer's ops, and gives the name of their result. */
  String apply(String input);
}
