"""Motion capture without cameras."""
