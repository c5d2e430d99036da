"""Paddle's C++ runtime: its executor, its tables and their clients."""
