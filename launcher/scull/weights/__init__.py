"""Weights in files: tensors, table shards and checkpoints. Nothing here needs Paddle."""
