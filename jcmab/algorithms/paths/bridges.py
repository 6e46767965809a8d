"""The arms that every path takes. They change no choice, but a huge one would hide the others."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jcmab.algorithms.digraph import Digraph, adjacency
from jcmab.algorithms.network import Network
from jcmab.lanes import fold, runs_last, settle

_HUGE = 2.0**10


def find_bridges(graph: Digraph) -> Bool[np.ndarray, " arms"]:
    """Whether each arm lies in every path from the source to the target."""
    from scipy.sparse.csgraph import connected_components

    tails, heads, nodes = graph.tails, graph.heads, graph.num_nodes
    into = Network(nodes, tails, heads, np.ones(len(tails))).trees(graph.source)[1]
    on_path, node = np.zeros(len(tails), bool), graph.target
    while node != graph.source:
        on_path[into[node]], node = True, tails[into[node]]
    # With one path turned round, an arc of it lies on a cycle exactly if there is a way around it.
    turned = adjacency(np.where(on_path, heads, tails), np.where(on_path, tails, heads), nodes)
    cycle = connected_components(turned, connection="strong")[1]
    return np.isin(np.arange(graph.num_arms), graph.arms[on_path & (cycle[tails] != cycle[heads])])


@runs_last
def without_huge_bridges(
    is_bridge: Bool[Array, " arms"], gains: Float[Array, "arms lanes"]
) -> Float[Array, "arms lanes"]:
    """`gains` with 0 for the bridges, if one of them dwarfs most other arms that are not 0."""
    sizes, is_bridge = jnp.abs(gains), jnp.asarray(is_bridge)[:, None]
    line = settle(fold(jnp.maximum, jnp.where(is_bridge, sizes, 0))) / _HUGE
    votes = jnp.where(is_bridge | (sizes == 0), 0, jnp.where(sizes < line, 1, -1))
    return jnp.where(is_bridge & (settle(fold(jnp.add, votes)) > 0), 0, gains)
