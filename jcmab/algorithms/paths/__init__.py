"""Paths between two nodes of a graph."""
