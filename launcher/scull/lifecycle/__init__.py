"""What a run has on either runtime: its venue, its scratch folder, its saves and its results."""
