"""The `radar` recipe: mmDiff on a light causal encoder."""
