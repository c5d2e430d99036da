"""Training data: from files or a seed, through lines of MultiSlot text, to arrays."""
