"""From input files to a motion."""
