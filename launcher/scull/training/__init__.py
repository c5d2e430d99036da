"""A trainer's life: its start, the loop of each mode, evaluation and its end."""
