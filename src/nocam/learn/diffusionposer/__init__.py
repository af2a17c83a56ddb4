"""DiffusionPoser as published, and its ablation."""
