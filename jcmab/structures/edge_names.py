"""Nodes and edges by the user's labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Int

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.graphs import Graph


def as_text(label: Any) -> str:
    """`label` as it is matched: 7 and "7" agree, and so do a tuple and the list in a file."""
    return str([as_text(part) for part in label] if _is_compound(label) else label)


def node_named(graph: Graph, label: Any, role: str) -> int:
    """The number of the node with this label."""
    labels, wanted = graph.labels.tolist(), as_text(label)
    nodes = [node for node, known in enumerate(labels) if as_text(known) == wanted]
    if len(nodes) > 1:
        nodes = [node for node in nodes if labels[node] == label]
        if len(nodes) != 1:
            raise InputError(
                f"The {role} {label!r} names several nodes. Give them distinct labels."
            )
    if not nodes:
        raise InputError(f"The {role} {label!r} is no node. Use a label such as {labels[:3]}.")
    return nodes[0]


def name_edges(graph: Graph, arms: Iterable[int]) -> list[tuple[Any, ...]]:
    """The labels of each arm's two ends, followed by its number if it has parallel edges."""
    joining, labels = _arms_by_ends(graph), graph.edge_labels
    return [
        labels[arm] if len(joining[as_text(labels[arm])]) == 1 else (*labels[arm], int(arm))
        for arm in arms
    ]


def edges_named(graph: Graph, items: Sequence[Any]) -> Int[np.ndarray, " items"]:
    """The arms that `name_edges` lists as `items`, which may also be arm numbers."""
    joining, arms = _arms_by_ends(graph), []
    for item in items:
        if isinstance(item, Integral):
            arms.append(checks.whole("An edge given by its number", item, 0, graph.num_edges - 1))
            continue
        if not _is_compound(item) or len(item) not in (2, 3):
            raise InputError(
                f"An edge is a pair of nodes like {graph.edge_labels[0]}, not {item!r}."
            )
        found = [
            arm for arm in joining.get(as_text(item[:2]), []) if len(item) == 2 or item[2] == arm
        ]
        if not found:
            raise InputError(f"The graph has no edge {item!r}. See its edge_labels.")
        if len(found) > 1:
            raise InputError(
                f"The arms {found[:5]} all join {item!r}. Add the one that you mean, as in "
                f"{(*item, found[0])!r}."
            )
        arms.append(found[0])
    return np.array(arms, np.int32)


def _is_compound(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and np.iterable(value)


def _arms_by_ends(graph: Graph) -> dict[str, list[int]]:
    joining = defaultdict(list)
    for arm, ends in enumerate(graph.edge_labels):
        for name in {
            as_text(ends),
            as_text(ends if graph.directed or graph.bipartite else ends[::-1]),
        }:
            joining[name].append(arm)
    return joining
