"""Graphs from arrays, NetworkX and files, and means for their edges."""

from jcmab.graphs.convert import as_graph
from jcmab.graphs.graph import Graph
from jcmab.graphs.means import edge_means
from jcmab.graphs.read import read_graph

__all__ = ["Graph", "as_graph", "edge_means", "read_graph"]
