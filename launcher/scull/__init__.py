"""Runs Scull jobs on Paddle's runtime."""
