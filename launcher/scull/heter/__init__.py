"""Runs a job that is cut into stages, on Paddle's HeterPipelineTrainer."""
