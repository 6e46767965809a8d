"""KONECT files: edge lists whose first line declares their kind."""

import re
from dataclasses import replace

import numpy as np

from jcmab.graphs.cells import Cells
from jcmab.graphs.options import Options

_KONECT = re.compile(r"\s*%[ \t]*(sym|asym|bip)(?:[ \t]+([\w-]+))?[ \t,;]*\n", re.I)


def konect_kinds(text: str) -> tuple[str, str] | None:
    """The two words of a KONECT file's first line, such as ("asym", "unweighted")."""
    found = _KONECT.match(text)
    return found and (found[1].lower(), (found[2] or "").lower())


def konect_options(cells: Cells, options: Options, direction: str, weights: str) -> Options:
    """The options that a KONECT file's first line declares."""
    is_weighted = re.fullmatch("(pos|multi)*weighted", weights) and cells.width > 2
    if options.weights is None and is_weighted:
        options = replace(options, weights=2)
    return replace(
        options,
        directed=direction == "asym",
        bipartite=direction == "bip" or options.bipartite,
        header=bool(options.header),
        columns=options.columns or (0, 1),
    )


def refuse_removals(cells: Cells, *, is_dynamic: bool) -> None:
    """Refuse KONECT's histories, in which 1 adds an edge and -1 removes it, at a given time."""
    if cells.width < 3 or not (is_dynamic or cells.width == 4):
        return
    removes = cells.numbers(2) == -1
    if removes.any() and not is_dynamic:
        # Without its first line, a history differs from a signed graph in what it repeats.
        pairs = np.sort(cells.codes[:, :2], axis=1) @ np.array([len(cells.words), 1])
        is_signed = (np.abs(cells.numbers(2)) == 1).all()
        is_dynamic = bool(is_signed and np.isin(pairs[removes], pairs[~removes]).all())
    if removes.any() and is_dynamic:
        raise cells.error(
            int(removes.argmax()),
            "removes an edge: a dynamic KONECT file is the history of a graph. Save the edges "
            "that exist at one time.",
        )
