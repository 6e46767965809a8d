"""The pure core: whole regret curves from one compiled call."""

import math
from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jcmab.core import checks
from jcmab.core.precision import single_precision
from jcmab.core.programs import entry_point, jit
from jcmab.engine.backends import (
    StretchKernel,
    Tables,
    checked_backend,
    kernel_or_reason,
    no_kernel,
    stops_per_stretch,
)
from jcmab.engine.curves import MAX_HORIZON, checkpoint_rounds, derived_curves
from jcmab.engine.faults import Fault, blanked, first_faulty, refusal, run_name
from jcmab.engine.instances import Instances
from jcmab.engine.loop import Lane, Loop, RunState, split_policy
from jcmab.engine.recording import Recorder, as_recorders
from jcmab.engine.scoring import BASELINES
from jcmab.engine.streams import seed_words
from jcmab.outcomes.base import split_by_instance
from jcmab.policies import Policy
from jcmab.policies.preparing import checked_policy, ready_for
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
    backend: str | None = None,
) -> dict[str, Array]:
    """The curves of `simulate` for one policy, as a pure function for your own `jit` and `vmap`.

    Means, hyperparameters and the seed, an integer or a JAX key, may be traced. All runs form one
    batch on one device, and the results are float32. While it is traced it cannot raise an error
    for a fault of your code, such as an index of NaN, so regret is NaN from that round on.

    Returns:
        The variables of `simulate` with shape (instances, runs, rounds), or (runs, rounds) if the
        means are a single row, with `optimum` for each instance and the recorded `round`s.
    """
    horizon, runs = checks.whole("horizon", horizon, high=MAX_HORIZON), checks.whole("runs", runs)
    baseline = checks.choice("baseline", baseline, BASELINES)
    recorders = as_recorders(record)
    rounds, seed = checkpoint_rounds(horizon, checkpoints, recorders), seed_words(seed)
    policy = prepared(problem, policy, recorders, horizon)
    # What is not traced is solved at once, even while the caller traces.
    with nullcontext() if checks.is_traced(problem) else jax.core.eval_context():
        instances = Instances(problem, baseline, horizon)
        known = split_by_instance(instances.cast.outcomes)[0], instances.first, instances.cancelled
    scale = single_precision(instances.centring.scale_for(policy))
    policy = single_precision(policy)
    loop = Loop.of(instances, policy, seed, recorders)
    backend = checked_backend(backend, jax.default_backend())
    result, faults = _rollout(
        loop,
        None if backend == "xla" else Tables(loop),
        split_policy(policy)[0],
        (*single_precision(known), scale),
        rounds,
        batch=(*np.shape(problem.outcomes.means)[:-1], runs),
        backend=backend,
    )
    if faults and not checks.is_traced(faults) and (place := first_faulty(faults)) is not None:
        run = run_name(problem, *divmod(place, runs))
        raise refusal(faults, place, problem, type(policy).__name__, run)
    return result


def prepared(problem: Any, policy: Any, recorders: tuple[Recorder, ...], horizon: int) -> Policy:
    """The policy, ready for the problem. What does not fit is refused before anything compiles."""
    policy = ready_for(checked_problem(problem), checked_policy(policy), horizon)
    for recorder in recorders:
        recorder.check(problem, policy)
    return policy


@partial(jit, static_argnames=("batch", "backend"))
def _rollout(
    loop: Loop,
    tables: Tables | None,
    own_policy: Policy,
    by_instance: tuple[Any, ...],
    rounds: Int[Array, " rounds"],
    *,
    batch: tuple[int, ...],
    backend: str | None,
) -> tuple[dict[str, Array], Fault | None]:
    instance, run = jnp.divmod(jnp.arange(math.prod(batch), dtype=jnp.int32), batch[-1])
    policies = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(run), *x.shape)), own_policy)
    outcomes, solution, cancelled, scale = jax.tree.map(lambda x: x[instance], by_instance)
    lanes = Lane(policies, instance, run, outcomes, solution, scale)

    state, curves, finals = _play_all(loop, tables, lanes, rounds, backend)
    if state.fault:
        curves |= {name: blanked(curves[name], state.fault, rounds) for name in state.sums}
    target = loop.first_targets(lanes)
    optimum = curves.pop("optimum", target.optimum[:, None] * rounds) + cancelled[:, None] * rounds
    lead = curves.pop("lead", target.lead[:, None] * rounds)
    curves |= derived_curves(loop.problem, curves["regret"], optimum, lead) | finals
    result = {name: values.reshape(*batch, *values.shape[1:]) for name, values in curves.items()}
    mean_optimum = optimum[:, -1].reshape(batch)[..., 0] / loop.horizon
    return result | {"optimum": mean_optimum, "round": rounds}, state.fault


def _play_all(
    loop: Loop,
    tables: Tables | None,
    lanes: Lane,
    rounds: Int[Array, " rounds"],
    backend: str | None,
) -> tuple[RunState, dict[str, Array], dict[str, Array]]:
    """`Loop.play_stretch` from the start to the horizon, on the back end that `simulate` takes."""
    state, readings, finals = shapes = jax.eval_shape(Loop.first_readings, loop, lanes)
    state, finals = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), (state, finals))
    one_reading = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), readings)
    count = stops_per_stretch(len(rounds), one_reading)
    kernel = tables and kernel_or_reason(partial(StretchKernel, tables, loop, lanes, state, count))
    if isinstance(kernel, str) and backend == "kernel":
        raise no_kernel(kernel)
    if not isinstance(kernel, StretchKernel):
        return loop.play_stretch(lanes, state, jnp.int32(0), rounds)

    def stretch(carry: Any, stops: Int[Array, " stops"]) -> tuple[Any, dict[str, Array]]:
        (state, _, played), leaves_of = carry, jax.tree.leaves
        leaves = kernel(leaves_of(loop), leaves_of(lanes), leaves_of(state), played, stops)
        state, readings, finals = jax.tree.unflatten(jax.tree.structure(shapes), leaves)
        return (state, finals, stops[-1]), readings

    def in_a_row(stacked: Array) -> Array:
        by_lane = jnp.moveaxis(stacked, 0, 1)
        return by_lane.reshape(len(by_lane), -1, *by_lane.shape[3:])[:, : len(rounds)]

    stops = jnp.pad(rounds, (0, -len(rounds) % count), "edge").reshape(-1, count)
    (state, finals, _), readings = jax.lax.scan(stretch, (state, finals, jnp.int32(0)), stops)
    return state, jax.tree.map(in_a_row, readings), finals
