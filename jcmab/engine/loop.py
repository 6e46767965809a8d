"""The compiled loop: one round of one run, vmapped over lanes and scanned over rounds."""

from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int, PRNGKeyArray, PyTree, Shaped

from jcmab.core.compensated import RunningSum
from jcmab.engine.recording import Recorder, Round
from jcmab.engine.scoring import Target
from jcmab.engine.streams import round_keys, run_streams
from jcmab.lanes import KeyWords
from jcmab.outcomes import Outcomes
from jcmab.policies import Policy, Task
from jcmab.problem import Problem


class Lane(NamedTuple):
    """What sets one run apart. In a batch, each array has a first axis of lanes."""

    own_policy: Policy
    """The policy's hyperparameters, with None for its tables."""
    instance: Int[Array, ""]
    run: Int[Array, ""]
    own_outcomes: Outcomes
    """The instance's own arrays, with None for those that all instances share."""
    target: Target


class RunState(NamedTuple):
    """All that a run carries from round to round."""

    policy: PyTree[Array]
    sums: dict[str, RunningSum]
    recorders: tuple[PyTree[Array], ...]
    moving_target: Target | None


class Loop(eqx.Module):
    """What all lanes share. Its methods are pure, and take batches with lanes first."""

    problem: Problem
    """With None for the arrays that belong to single instances."""
    policy: Policy
    """With None for its hyperparameters."""
    seed: KeyWords
    recorders: tuple[Recorder, ...]
    horizon: int = eqx.field(static=True)
    baseline: str = eqx.field(static=True)
    unroll: int = eqx.field(static=True)

    def start(self, lanes: Lane) -> RunState:
        """The states before round 1."""
        return jax.vmap(self._start)(lanes)

    def advance(
        self, lanes: Lane, state: RunState, played: Int[Array, ""], stops: Int[Array, " stops"]
    ) -> tuple[RunState, dict[str, Array]]:
        """Play on from `played` rounds to each of `stops` in turn.

        Returns the last state, and the readings at the stops with shape (lanes, stops, ...).
        """
        streams = jax.vmap(run_streams, (None, 0, 0), -1)(self.seed, lanes.instance, lanes.run)
        lanes, state = jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), (lanes, state))

        def play(t: Int[Array, ""], state: RunState) -> RunState:
            return jax.vmap(partial(self._play, t), -1, -1)(lanes, streams, state)

        def play_block(state: RunState, first: Int[Array, ""]) -> RunState:
            return lax.fori_loop(
                0, self.unroll, lambda i, s: play(first + i, s), state, unroll=True
            )

        def play_until(carry: tuple[Array, RunState], stop: Array) -> tuple[Any, dict[str, Array]]:
            played, state = carry
            if self.unroll > 1:
                blocks = (stop - played) // self.unroll
                state = lax.fori_loop(
                    0, blocks, lambda i, s: play_block(s, played + 1 + i * self.unroll), state
                )
                played += blocks * self.unroll
            state = lax.fori_loop(played + 1, stop + 1, play, state)
            return (stop, state), jax.vmap(partial(self._read, final=False), -1, -1)(state)

        (_, state), readings = lax.scan(play_until, (played, state), stops)
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), (state, readings))

    def read(self, state: RunState) -> dict[str, Array]:
        """The readings that are kept at every checkpoint, with lanes first."""
        return jax.vmap(partial(self._read, final=False))(state)

    def finish(self, state: RunState) -> dict[str, Array]:
        """The readings that are kept only at the horizon, with lanes first."""
        return jax.vmap(partial(self._read, final=True))(state)

    def _view(self, lane: Lane) -> tuple[Problem, Policy, Task]:
        problem = self.problem.with_outcomes(eqx.combine(lane.own_outcomes, self.problem.outcomes))
        policy = eqx.combine(lane.own_policy, self.policy)
        return problem, policy, policy.unchecked_task(problem, self.horizon)

    def _start(self, lane: Lane) -> RunState:
        problem, policy, task = self._view(lane)
        names = ["regret"] + ([] if problem.no_guarantee else ["positive_regret"])
        moving = not problem.outcomes.stationary
        names += ["optimum", "lead"] if moving else []
        return RunState(
            policy.init(task),
            {name: RunningSum.zeros() for name in names},
            tuple(recorder.init(task) for recorder in self.recorders),
            lane.target if moving else None,
        )

    def _play(self, t: Int[Array, ""], lane: Lane, streams: KeyWords, state: RunState) -> RunState:
        problem, policy, task = self._view(lane)
        outcomes, keys = problem.outcomes, round_keys(streams, t)
        draw = partial(draw_outcomes, outcomes, keys.outcomes, t)
        selected, action = policy.select(task, state.policy, keys.select, t)
        feedback = problem.structure.feedback(action, draw)
        updated = policy.update(task, selected, keys.update, t, task.scaled(feedback))

        means, moving_target = outcomes.means_at(t), state.moving_target
        if moving_target is not None:
            search = partial(Target.search, problem, self.baseline, means)
            moving_target = lax.cond(outcomes.changes_at(t), search, lambda: state.moving_target)
        target = moving_target or lane.target
        gap, shortfall = target.losses(problem, keys.scoring, action, means)
        terms = {"regret": gap, "positive_regret": shortfall, **target._asdict()}

        played = Round(
            t,
            policy,
            state.policy,
            selected,
            action,
            feedback,
            draw,
            means,
            shortfall,
            keys.scoring,
        )
        return RunState(
            updated,
            {name: running.add(terms[name]) for name, running in state.sums.items()},
            tuple(
                r.step(task, s, played)
                for r, s in zip(self.recorders, state.recorders, strict=True)
            ),
            moving_target,
        )

    def _read(self, state: RunState, final: bool) -> dict[str, Array]:
        readings = {} if final else {name: total.value for name, total in state.sums.items()}
        for recorder, recorded in zip(self.recorders, state.recorders, strict=True):
            if recorder.final_only == final:
                readings |= recorder.read(recorded)
        return readings


def draw_outcomes(
    outcomes: Outcomes, key: PRNGKeyArray, t: Int[Array, ""], arms: Int[Array, " slots"] | None
) -> Shaped[Array, " slots"]:
    """The outcomes of `arms` in round `t`, in the type that feedback has."""
    return outcomes.sample_arms(key, t, arms).astype(bool if outcomes.binary else jnp.float32)


def split_outcomes(outcomes: Outcomes) -> tuple[Outcomes, Outcomes]:
    """The arrays with a row for each instance, always as (instances, arms), and the shared rest."""
    own, shared = eqx.partition(outcomes, lambda leaf: outcomes.is_per_instance(leaf))
    return jax.tree.map(lambda leaf: leaf.reshape(-1, outcomes.num_arms), own), shared


def split_policy(policy: Policy) -> tuple[Policy, Policy]:
    """The hyperparameters, which each lane has its own copy of, and the larger tables."""
    return eqx.partition(policy, lambda leaf: leaf.size <= 2)


def make_loop(
    problem: Problem,
    policy: Policy,
    seed: KeyWords,
    recorders: tuple[Recorder, ...],
    horizon: int,
    baseline: str,
    unroll: int = 1,
) -> Loop:
    """The loop for `problem`, which compiles once for any number of instances."""
    problem = problem.with_outcomes(split_outcomes(problem.outcomes)[1])
    return Loop(problem, split_policy(policy)[1], seed, recorders, horizon, baseline, unroll)
