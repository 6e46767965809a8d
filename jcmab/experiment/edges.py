"""The graphs that an experiment file can name."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.experiment.keys import check_keys
from jcmab.graphs import Graph, as_graph, read_graph
from jcmab.graphs.read import read_and_describe

NETWORKX_GRAPHS = ("davis_southern_women", "florentine_families", "karate_club", "les_miserables")

_MAX_GENERATED_EDGES = 10**7
_OPTIONS = {
    "file": list(inspect.signature(read_graph).parameters)[1:],
    "networkx": [],
    "pairs": ["directed", "weights"],
    "grid": [],
    "complete_bipartite": [],
}


def edges_from(value: Any, folder: Path, graph_files: list[str]) -> Any:
    """A structure's `edges` argument.

    A file's path is relative to `folder`, and what was read from it is added to `graph_files`.
    """
    if isinstance(value, list):
        return _from_pairs(value) if _has_names(value) else value
    if not isinstance(value, dict):
        raise InputError('Give a list of pairs, or a table such as { file = "graph.txt" }.')
    sources = [source for source in _OPTIONS if source in value]
    if len(sources) != 1:
        check_keys(value, dict.fromkeys([*_OPTIONS, *_OPTIONS["file"]]))
        raise InputError(f"Give exactly one of: {', '.join(_OPTIONS)}.")
    (source,) = sources
    check_keys(value, [source, *_OPTIONS[source]])
    options = {key: entry for key, entry in value.items() if key != source}
    if source == "file":
        if not isinstance(value[source], str):
            raise InputError(f"file must be a path in quotes, not {value[source]!r}.")
        graph, reading = read_and_describe(folder / Path(value[source]).expanduser(), **options)
        graph_files.append(reading)
        return graph
    if source == "networkx":
        import networkx

        name = checks.choice("NetworkX graph", value[source], NETWORKX_GRAPHS)
        return getattr(networkx, f"{name}_graph")()
    if source == "pairs":
        return _from_pairs(value[source], **options)
    sizes = _sizes(source, value[source])
    return _grid(*sizes) if source == "grid" else _complete_bipartite(*sizes)


def _has_names(pairs: list[Any]) -> bool:
    return any(isinstance(end, str) for pair in pairs if isinstance(pair, list) for end in pair)


def _from_pairs(pairs: Any, directed: bool = True, weights: Any = None) -> Graph:
    """Edges between nodes that are labelled by text or numbers, in the order given."""
    if not isinstance(pairs, list):
        raise InputError(f"pairs must be a list of edges, not {pairs!r:.60}.")
    numbers: dict[Any, int] = {}
    for row, pair in enumerate(pairs):
        if not isinstance(pair, list) or len(pair) != 2 or {type(e) for e in pair} - {str, int}:
            raise InputError(f"Edge {row} is {pair!r:.60}, but it must be two names or numbers.")
        for end in pair:
            numbers.setdefault(end, len(numbers))
    return Graph(
        edges=np.array([[numbers[end] for end in pair] for pair in pairs], np.int64),
        labels=np.fromiter(numbers, object, len(numbers)),
        directed=checks.flag("directed", directed),
        weights=None if weights is None else checks.numbers("weights", weights),
    )


def _sizes(name: str, value: Any) -> tuple[int, int]:
    if not isinstance(value, list) or len(value) != 2:
        raise InputError(f"{name} must be two sizes, such as [4, 4], not {value!r:.60}.")
    first, second = (checks.whole(f"Each size of {name}", size) for size in value)
    checks.whole(f"The product of the sizes of {name}", first * second, high=_MAX_GENERATED_EDGES)
    return first, second


def _grid(rows: int, columns: int) -> Graph:
    """Nodes numbered row by row; the edges that lead right, then those that lead down."""
    nodes = np.arange(rows * columns).reshape(rows, columns)
    tails = np.concatenate([nodes[:, :-1].ravel(), nodes[:-1].ravel()])
    heads = np.concatenate([nodes[:, 1:].ravel(), nodes[1:].ravel()])
    return as_graph(np.stack([tails, heads], axis=1), directed=True)


def _complete_bipartite(left: int, right: int) -> Graph:
    return as_graph(np.indices((left, right)).reshape(2, -1).T, directed=None, bipartite=True)
