"""Every largest matching of a bipartite graph, listed on the host."""

from collections import defaultdict

import numpy as np
from jaxtyping import Int

from jcmab.algorithms.digraph import adjacency
from jcmab.algorithms.matching.bipartite import Assignment

_FIRST_BEAM = 64

Options = dict[int, list[tuple[int, int]]]
"""The (arm, column) pairs of each row."""
Owners = dict[int, int]
"""A largest matching, as the row of each matched column."""
Moves = list[tuple[int, int, int]]
"""The (state, arm, next state) triples of one row, sorted by state."""


def list_matchings(assignment: Assignment, limit: int) -> Int[np.ndarray, "actions rows"] | None:
    """The arms of every largest matching, or None if there are over `limit`.

    Counting them is #P-hard, so a count far above `limit` is recognised from a sample.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    arms, rows, columns, spare, example = assignment
    size = len(example)
    if len(arms) - size - len(spare) >= limit:
        return None  # Each independent cycle of the graph adds a matching.
    # Rows that share columns take neighbouring turns, so that partial matchings soon merge.
    order = reverse_cuthill_mckee(adjacency(rows, size + columns, size + len(spare)))
    order = order[order < size]
    options: Options = defaultdict(list)
    for arm, turn, column in np.c_[arms, np.argsort(order)[rows], columns].tolist():
        options[turn].append((arm, column))
    owners = {column: turn for turn, column in enumerate(example[order].tolist())}
    beam = _FIRST_BEAM
    while (layers := _search(options, owners, limit, beam)) == []:
        beam *= 8
    return None if layers is None else _paths(layers)[:, np.argsort(order)]


def _search(options: Options, owners: Owners, limit: int, beam: int) -> list[Moves] | None:
    """Match row after row, merging partial matchings that leave the later rows the same columns.

    Each state keeps one completion, so none is a dead end and the count only grows. Past `beam`
    states, a weighted sample goes on. Returns None for too many matchings, and an empty list where
    a sample leaves that open.
    """
    generator = np.random.default_rng(0)
    last_row = {column: row for row in sorted(options) for _, column in options[row]}
    states: dict[frozenset[int], tuple[int, Owners]] = {frozenset(): (0, owners)}
    counts, layers, sampled = [1.0], [], False
    for row in sorted(options):
        sampled |= len(states) > beam
        chances = np.minimum(np.array(counts) * (beam / sum(counts) if sampled else np.inf), 1)
        weights = (counts / chances * (generator.random(len(counts)) < chances)).tolist()
        too_many = limit * (1 + 64 / beam**0.5) if sampled else limit
        finished = {column for _, column in options[row] if last_row[column] == row}
        previous, states, counts, moves, count = states, {}, [], [], 0.0
        for taken, (state, held) in previous.items():
            for arm, column in options[row] if weights[state] else ():
                completion = None if column in taken else _forced(options, held, row, column)
                if completion is None:
                    continue
                after = (taken | {column}) - finished
                if after not in states:
                    states[after] = len(counts), completion
                    counts.append(0)
                counts[states[after][0]] += weights[state]
                moves.append((state, arm, states[after][0]))
                count += weights[state]
                if count > too_many:
                    return None
        layers.append(moves)
    return [] if sampled else layers


def _paths(layers: list[Moves]) -> Int[np.ndarray, "actions rows"]:
    """The arms along every path through the layers."""
    states, choices = np.zeros(1, int), []
    for layer in layers:
        sources, arms, targets = np.array(layer).T
        first = np.searchsorted(sources, states)
        ways = np.searchsorted(sources, states, side="right") - first
        parents = np.repeat(np.arange(len(states), dtype=np.int32), ways)
        moves = np.arange(len(parents)) + (first - ways.cumsum() + ways)[parents]
        choices.append((parents, arms[moves].astype(np.int32)))
        states = targets[moves]
    listed, at = np.empty((len(states), len(layers)), np.int32), np.arange(len(states))
    for slot, (parents, arms) in reversed(list(enumerate(choices))):
        listed[:, slot], at = arms[at], parents[at]
    return listed


def _forced(options: Options, owners: Owners, row: int, column: int) -> Owners | None:
    """`owners` with `column` given to `row` and only later rows moved; None if there is no way."""
    if owners.get(column) == row:
        return owners
    before, queue = {column: -1}, [column]
    for end in queue:
        if owners.get(end, row) == row:
            break
        for _, other in options[owners[end]]:
            if other not in before and owners.get(other, row) >= row:
                before[other] = end
                queue.append(other)
    else:
        return None
    moved = dict(owners)
    del moved[next(held for _, held in options[row] if owners.get(held) == row)]
    while end >= 0:
        moved[end], end = owners.get(before[end], row), before[end]
    return moved
