"""The `fusion` recipe."""
