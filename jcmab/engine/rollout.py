"""The pure core: whole regret curves from one compiled call."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from jcmab.core import checks
from jcmab.core.precision import single_precision
from jcmab.core.programs import entry_point, jit
from jcmab.engine.curves import MAX_HORIZON, checkpoint_rounds, derived_curves
from jcmab.engine.loop import Lane, make_loop, split_outcomes, split_policy
from jcmab.engine.recording import Recorder, as_recorders
from jcmab.engine.scoring import BASELINES, first_targets, rounding_residues
from jcmab.engine.streams import seed_words
from jcmab.lanes import KeyWords
from jcmab.policies import Policy
from jcmab.policies.base import checked_policy
from jcmab.problem import Problem, checked_problem


@entry_point
def rollout(
    problem: Problem,
    policy: Policy,
    horizon: int,
    runs: int = 1,
    seed: Any = 0,
    *,
    checkpoints: Any = None,
    record: Any = (),
    baseline: str = "optimum",
) -> dict[str, Array]:
    """The curves of `simulate` for one policy, as a pure function for your own `jit` and `vmap`.

    Means, hyperparameters and the seed, an integer or a JAX key, may be traced. All runs form one
    batch on one device, and the results are float32.

    Returns:
        The variables of `simulate` with shape (instances, runs, rounds), or (runs, rounds) if the
        means are a single row, with `optimum` for each instance and the recorded `round`s.
    """
    horizon = checks.whole("horizon", horizon, high=MAX_HORIZON)
    recorders = as_recorders(record)
    policy = prepared(problem, policy, recorders, horizon)
    return _rollout(
        *single_precision((problem, policy, recorders)),
        rounding_residues(problem, horizon),
        seed_words(seed),
        checkpoint_rounds(horizon, checkpoints, recorders),
        horizon=horizon,
        runs=checks.whole("runs", runs),
        baseline=checks.choice("baseline", baseline, BASELINES),
    )


def prepared(problem: Any, policy: Any, recorders: tuple[Recorder, ...], horizon: int) -> Policy:
    """The policy, ready for the problem. What does not fit is refused before anything compiles."""
    problem, policy = checked_problem(problem), checked_policy(policy)
    policy.task(problem, horizon)
    for recorder in recorders:
        recorder.check(problem, policy)
    return policy.for_structure(problem.structure)


@partial(jit, static_argnames=("horizon", "runs", "baseline"))
def _rollout(
    problem: Problem,
    policy: Policy,
    recorders: tuple[Recorder, ...],
    residues: Array | None,
    seed: KeyWords,
    rounds: Int[Array, " rounds"],
    *,
    horizon: int,
    runs: int,
    baseline: str,
) -> dict[str, Array]:
    outcomes = problem.outcomes
    batch = (*outcomes.means.shape[:-1], runs)
    instance, run = jnp.divmod(jnp.arange(outcomes.num_instances * runs, dtype=jnp.int32), runs)
    policies = jax.tree.map(
        lambda x: jnp.broadcast_to(x, (len(run), *x.shape)), split_policy(policy)[0]
    )
    per_instance = split_outcomes(outcomes)[0], first_targets(problem, baseline, residues)
    lanes = Lane(policies, instance, run, *jax.tree.map(lambda x: x[instance], per_instance))

    loop = make_loop(problem, policy, seed, recorders, horizon, baseline)
    state, curves = loop.advance(lanes, loop.start(lanes), jnp.int32(0), rounds)
    optimum = curves.pop("optimum", lanes.target.optimum[:, None] * rounds)
    lead = curves.pop("lead", lanes.target.lead[:, None] * rounds)
    curves |= derived_curves(problem, curves["regret"], optimum, lead) | loop.finish(state)
    result = {name: values.reshape(*batch, *values.shape[1:]) for name, values in curves.items()}
    return result | {"optimum": optimum[:, -1].reshape(batch)[..., 0] / horizon, "round": rounds}
