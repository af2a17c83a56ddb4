"""Pictures of a motion."""
