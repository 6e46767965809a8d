"""Searches, on the host and in float64, for the actions that decide an instance's gaps."""
