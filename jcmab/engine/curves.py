"""The rounds at which a run is recorded, and the curves that follow from its sums."""

from typing import Any

import numpy as np
from jaxtyping import Array, Float, Int

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.engine.recording import Recorder
from jcmab.problem import Problem
from jcmab.structures.base import signed

MAX_HORIZON = 2**31 - 2
"""The clock and the counts are 32-bit integers."""
DEFAULT_CHECKPOINTS = 200
MAX_CHECKPOINTS = 10**8


def checkpoint_rounds(
    horizon: int, checkpoints: Any = None, recorders: tuple[Recorder, ...] = ()
) -> Int[np.ndarray, " rounds"]:
    """The ascending rounds to record, which end with the horizon.

    A number asks for that many: half evenly spaced, and the rest evenly on a logarithmic axis.
    """
    if isinstance(checkpoints, str) or not np.iterable(checkpoints):
        default = horizon if any(r.is_trace for r in recorders) else DEFAULT_CHECKPOINTS
        if checkpoints is None and default > MAX_CHECKPOINTS:
            raise InputError(
                f"A trace records every round, and {horizon:,} are too many. Give checkpoints."
            )
        count = default if checkpoints is None else checkpoints
        return _spaced_rounds(horizon, checks.whole("checkpoints", count, high=MAX_CHECKPOINTS))
    rounds = checks.numbers("checkpoints", checkpoints, 1, horizon)
    if rounds.ndim != 1 or (rounds % 1).any():
        raise InputError("checkpoints must be a number of rounds, or a list of whole rounds.")
    return np.union1d(rounds, [horizon]).astype(np.int32)


def _spaced_rounds(horizon: int, count: int) -> Int[np.ndarray, " rounds"]:
    if count >= horizon:
        return np.arange(1, horizon + 1, dtype=np.int32)
    even = -(-count // 2)
    rounds = np.arange(1, even + 1) * horizon // even
    # Number the rounds that are still free, and spread the rest over those numbers.
    rest = np.arange(count - even)
    places = np.geomspace(1, horizon - even, len(rest), endpoint=False).astype(int) - 1
    places = np.maximum.accumulate(places - rest) + rest if len(rest) else rest
    free = places + 1 + np.searchsorted(rounds - np.arange(1, even + 1), places, side="right")
    return np.union1d(rounds, free).astype(np.int32)


def derived_curves(
    problem: Problem,
    regret: Float[np.ndarray | Array, "*runs rounds"],
    optimum: Float[np.ndarray | Array, "*#runs rounds"],
    lead: Float[np.ndarray | Array, "*#runs rounds"],
) -> dict[str, Any]:
    """`reward` and `approx_regret`, from the cumulative regret, optimum and lead of `Target`."""
    structure = problem.structure
    curves = {"reward": (optimum - signed(structure, lead)) - signed(structure, regret)}
    if not problem.no_guarantee:
        share = problem.oracle.alpha * problem.oracle.beta
        curves["approx_regret"] = regret + (lead - (1 - share) * optimum)
    return curves
