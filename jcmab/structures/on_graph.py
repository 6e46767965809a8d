"""What the structures whose arms are the edges of a graph have in common."""

import equinox as eqx

from jcmab.core.parts import Static
from jcmab.graphs import Graph
from jcmab.structures.base import Structure


class OnGraph(Structure):
    """A structure in which arm i is edge i of `graph`."""

    source_graph: Static[Graph] = eqx.field(static=True)

    @property
    def graph(self) -> Graph:
        """The graph, with the user's labels."""
        return self.source_graph.value

    @property
    def edges(self) -> Graph:
        """The graph, under the name of the constructor's argument."""
        return self.graph

    @property  # type: ignore[misc]
    def num_arms(self) -> int:  # type: ignore[override]
        return self.graph.num_edges

    def arm_labels(self) -> list[str]:
        return [f"{tail} - {head}" for tail, head in self.graph.edge_labels]
