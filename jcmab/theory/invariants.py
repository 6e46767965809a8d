"""The statements of the proof that must hold on every single run."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.precision import float64
from jcmab.core.programs import entry_point, jit
from jcmab.policies import CUCB
from jcmab.problem import Problem
from jcmab.schedules import level_at
from jcmab.theory.audit import PARTS
from jcmab.theory.bound_query import BoundQuery
from jcmab.theory.instance_gaps import action_gaps, gaps
from jcmab.theory.thresholds import Smoothness, under_sampled_integral, under_sampled_sum

# A run adds its gaps up in float32.
_ROUNDING = 1e-4


class UnderSampledBounds(NamedTuple):
    """What the under-sampled rounds that are charged to each arm or cluster can cost."""

    discrete: Float[np.ndarray, "*instances parts"] | None
    """Sum (27), over its bad actions; None if there are too many for `action_gaps`."""
    integral: Float[np.ndarray, "*instances parts"]
    """Sum (28), which is H of its least and greatest gap."""


@entry_point
def under_sampled_bounds(
    problem: Problem,
    horizon: float,
    policy: CUCB | None = None,
    *,
    clusters: bool = False,
    alpha: float | None = None,
    smoothness: Smoothness | None = None,
) -> UnderSampledBounds:
    """The sums (27) and (28) of each arm, or of each cluster. The rest is as in `bounds`."""
    query = BoundQuery(problem, checks.number("horizon", horizon), policy, alpha, smoothness)
    if not isinstance(query.policy, CUCB) or query.known.smoothness is None:
        raise InputError("These sums need a CUCB policy and a smoothness. Give both.")
    found, part = gaps(query.problem, alpha=alpha), PARTS[checks.flag("clusters", clusters)]
    try:
        table = action_gaps(query.problem, alpha=alpha)
    except InputError:
        table = None
    with float64():
        level = level_at(query.policy.schedule, query.known.horizon)
        f = query.setting(query.known).f
        ends = getattr(found, f"{part}_min"), getattr(found, f"{part}_max")
        integral = np.array(jit(under_sampled_integral)(*ends, level, f))
        if table is None:
            return UnderSampledBounds(None, integral)
        holds = (table.clusters if clusters else table.arms).T
        sums = [jit(under_sampled_sum)(holds * row, level, f) for row in np.atleast_2d(table.gap)]
        return UnderSampledBounds(np.reshape(sums, integral.shape), integral)


def check_audit(
    result: Mapping[Any, Any],
    problem: Problem,
    policy: CUCB | None = None,
    *,
    smoothness: Smoothness | None = None,
) -> dict[str, Bool[np.ndarray, "instances runs"]]:
    """Whether each exact statement of the proof held at every checkpoint of each run.

    Each comes with the prefixes `arm_` and `cluster_`:

    - `counters_within_samples`: N_i <= T_i, and N_C <= T_i for the arms of C.
    - `counters_add_up`: the increments add up to the number of bad rounds.
    - `under_sampled_within_sums`: under-sampled regret <= sum (27) <= sum (28).
    - `sufficient_rounds_explained`: each sufficiently sampled round was not nice, or its
      oracle failed.

    Args:
        result: What `simulate` or `rollout` returns for one policy, with `record=Audit()`.
        problem: The problem of that run.
        policy: Its policy; by default `CUCB()`.
        smoothness: The one that `Audit` was given, if any.
    """
    if "arm_counters" not in result:
        raise InputError("The result has no audit. Simulate with record=jc.theory.Audit().")
    policy, structure = CUCB() if policy is None else policy, problem.structure
    rounds, instances = np.atleast_1d(result["round"]), problem.outcomes.num_instances
    sizes = dict(getattr(result, "sizes", {}))
    if sizes.get("instance", instances) != instances or any(
        size > 1 for dim, size in sizes.items() if dim not in ("instance", "run", "round", *PARTS)
    ):
        raise InputError(
            "Select one policy and one problem, with all its instances, by result.sel."
        )
    horizon = getattr(result, "attrs", {}).get("horizon", rounds[-1])

    def read(name: str, *last: int) -> np.ndarray:
        return np.reshape(np.asarray(result[name]), (instances, -1, len(rounds), *last))

    samples = read("samples", structure.num_arms)
    checked: dict[str, np.ndarray] = {}
    for part in PARTS:
        by_cluster = part == "cluster"
        sums, integrals = under_sampled_bounds(
            problem, horizon, policy, clusters=by_cluster, smoothness=smoothness
        )
        count, least_samples = integrals.shape[-1], samples
        if by_cluster:
            least = [samples[..., arms].min(-1, initial=horizon) for arms in structure.clusters()]
            least_samples = np.stack(least, axis=-1)
        counters, initial = read(f"{part}_counters", count), policy.initial_rounds(structure)
        started = (count if by_cluster else len(structure.playable_arms)) * (initial > 0)
        limits = np.reshape([integrals if sums is None else sums, integrals], (2, -1, 1, 1, count))
        within = read(f"{part}_under_sampled_regret", count) <= limits[0] * (1 + _ROUNDING)
        held = {
            "counters_within_samples": (counters <= least_samples).all(-1),
            "counters_add_up": counters.sum(-1) - started * (rounds >= initial)
            == read("bad_rounds"),
            "under_sampled_within_sums": (within & (limits[0] <= limits[1] * (1 + 1e-9))).all(-1),
            "sufficient_rounds_explained": read(f"{part}_unexplained_rounds") == 0,
        }
        checked |= {f"{part}_{name}": values.all(-1) for name, values in held.items()}
    return checked
