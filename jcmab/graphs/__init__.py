"""Graphs from arrays, NetworkX and files, and means for their edges."""

from jcmab.graphs.convert import as_graph
from jcmab.graphs.graph import Graph

__all__ = ["Graph", "as_graph"]
