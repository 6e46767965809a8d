"""What the structures whose arms are the edges of a graph have in common."""

from jcmab.core.parts import WithNotes
from jcmab.graphs import Graph
from jcmab.structures.base import Structure


def as_field(graph: Graph) -> WithNotes[Graph]:
    """`graph` as a field. New labels or weights, which no built-in step reads, compile nothing."""
    return WithNotes(
        graph, (graph.edges.tobytes(), graph.num_nodes, graph.num_left, graph.directed)
    )


class OnGraph(Structure):
    """A structure in which arm i is edge i of `graph`."""

    source_graph: WithNotes[Graph]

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
