"""What a run has on either runtime: its attempt, its epochs, its saves and its results.

It imports neither runtime. They import it.
"""
