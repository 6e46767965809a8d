"""Largest matchings of a bipartite graph."""
