"""From a `paddle.nn.Layer` to a model folder: a forward program, its weights and an optimizer."""
