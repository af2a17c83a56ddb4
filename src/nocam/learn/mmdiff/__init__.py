"""mmDiff at its published sizes, and the baselines of its tables."""
