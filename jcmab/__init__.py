"""Combinatorial multi-armed bandits on JAX."""
