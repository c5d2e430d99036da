"""Runs jobs on Paddle 1.8.5, whose servers are programs.

`run` and `checkpoints` supervise, on Python 3.9 or later. Every other module also runs on 3.7.
"""
