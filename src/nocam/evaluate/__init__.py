"""Evaluation protocols and their reports."""
