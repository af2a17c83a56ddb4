"""Radar recordings: our table, TI's captures and configurations, and keypoint labels."""
