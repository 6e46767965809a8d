"""The rules by which an experiment file can give each arm a mean."""

import numpy as np
from jaxtyping import Float

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.experiment.keys import Table, check_keys
from jcmab.graphs import edge_means
from jcmab.structures import Structure

_MAX_MEANS = 10**8
_OPTIONS = {
    "spaced": ["from", "to"],
    "uniform": ["low", "high", "seed", "instances"],
    "weights": ["scale"],
    "indegree": [],
}


def means_from(table: Table, structure: Structure) -> Float[np.ndarray, "*instances arms"]:
    """The means that a table with a `rule` gives to the arms of `structure`."""
    rule = checks.choice("rule", table["rule"], list(_OPTIONS))
    check_keys(
        table, ["rule", *_OPTIONS[rule]], required=_OPTIONS[rule] if rule == "spaced" else ()
    )
    options = {key: value for key, value in table.items() if key != "rule"}
    if rule == "spaced":
        first, last = (checks.number(key, table[key]) for key in _OPTIONS[rule])
        return np.linspace(first, last, structure.num_arms)
    if rule == "uniform":
        return _uniform(structure.num_arms, **options)
    if not hasattr(structure, "graph"):
        raise InputError(
            f'The rule "{rule}" needs a graph, and {type(structure).__name__} has none. '
            'List the means, or use the rule "spaced" or "uniform".'
        )
    return edge_means(structure.graph, rule, **options)


def _uniform(
    num_arms: int, low: float = 0, high: float = 1, seed: int = 0, instances: int | None = None
) -> Float[np.ndarray, "*instances arms"]:
    """Drawn row by row, so that adding instances changes none, and the first is `edge_means`'."""
    low = checks.number("low", low)
    high = checks.number("high", high, low=low)
    generator = np.random.default_rng(checks.whole("seed", seed, 0, 2**63 - 1))
    if instances is None:
        return generator.uniform(low, high, num_arms)
    rows = checks.whole("instances", instances, high=_MAX_MEANS // num_arms)
    return generator.uniform(low, high, (rows, num_arms))
