"""Combinatorial algorithms on plain arrays, in the layout of `jcmab.lanes`."""
