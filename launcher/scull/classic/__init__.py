"""Runs jobs on Paddle 1.8.5, whose servers are programs."""
