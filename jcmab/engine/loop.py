"""The compiled loop: one round of one run, vmapped over lanes and scanned over rounds."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PyTree

from jcmab.core.compensated import RunningSum
from jcmab.core.precision import single_precision
from jcmab.core.user_code import holds_user_code
from jcmab.engine.centring import Scale
from jcmab.engine.faults import Fault
from jcmab.engine.instances import Instances, Phases
from jcmab.engine.recording import Recorder, readings_of
from jcmab.engine.round import play_round
from jcmab.engine.scoring import Solution, Target
from jcmab.engine.streams import round_keys, run_streams
from jcmab.lanes import KeyWords
from jcmab.outcomes import Outcomes
from jcmab.outcomes.base import split_by_instance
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
    solution: Solution
    """That of round 1."""
    scale: Scale | None


class RunState(NamedTuple):
    """All that a run carries from round to round."""

    policy: PyTree[Array]
    sums: dict[str, RunningSum]
    recorders: tuple[PyTree[Array], ...]
    moving_target: Target | None
    fault: Fault | None


class Loop(eqx.Module):
    """What all lanes share. Its methods are pure, and the public ones take lanes first."""

    problem: Problem
    """With None for the arrays that belong to single instances."""
    policy: Policy
    """With None for its hyperparameters."""
    seed: KeyWords
    recorders: tuple[Recorder, ...]
    phases: Phases | None
    horizon: int = eqx.field(static=True)
    baseline: str = eqx.field(static=True)
    unroll: int = eqx.field(static=True)
    scores_origin: bool = eqx.field(static=True)
    watches: bool = eqx.field(static=True)
    """Whether rounds are checked for faults, which only the user's code can cause."""

    @classmethod
    def of(
        cls,
        instances: Instances,
        policy: Policy,
        seed: KeyWords,
        recorders: tuple[Recorder, ...],
        unroll: int = 1,
    ) -> "Loop":
        """The loop for `instances`. With constant means it compiles once for any number of them."""
        problem = instances.cast.with_outcomes(split_by_instance(instances.cast.outcomes)[1])
        return cls(
            problem,
            split_policy(policy)[1],
            seed,
            single_precision(recorders),
            instances.phases,
            instances.horizon,
            instances.baseline,
            unroll,
            instances.scores_origin,
            watches=holds_user_code((problem, policy)),
        )

    def play_stretch(
        self,
        lanes: Lane,
        state: RunState,
        played: Int[Array, ""],
        stops: Int[Array, " stops"],
        is_batch: bool = True,
    ) -> tuple[RunState, dict[str, Array], dict[str, Array]]:
        """Play on from `played` rounds to each of `stops` in turn. After 0 rounds, start afresh.

        Returns the last state, the readings at the stops with shape (lanes, stops, ...), and the
        final readings. For a single run, with `is_batch` false, no array has the axis of lanes.
        """

        def each(step: Callable[..., Any]) -> Callable[..., Any]:
            # XLA vectorises over the last axis.
            return jax.vmap(step, -1, -1) if is_batch else step

        def moved(tree: Any, *axes: int) -> Any:
            return jax.tree.map(lambda x: jnp.moveaxis(x, *axes), tree) if is_batch else tree

        lanes, state = moved((lanes, state), 0, -1)
        state = lax.cond(played == 0, lambda: each(self._start)(lanes), lambda: state)
        streams = each(partial(run_streams, self.seed))(lanes.instance, lanes.run)
        targets = each(self._first_target)(lanes)

        def play(t: Int[Array, ""], state: RunState) -> RunState:
            return each(partial(self._play, t))(lanes, streams, targets, state)

        def play_block(state: RunState, first: Int[Array, ""]) -> RunState:
            return lax.fori_loop(
                0, self.unroll, lambda i, s: play(first + i, s), state, unroll=True
            )

        def play_until(carry: tuple[Array, RunState], stop: Array) -> tuple[Any, dict[str, Array]]:
            played, state = carry
            if self.unroll > 1 and is_batch:
                blocks = (stop - played) // self.unroll
                state = lax.fori_loop(
                    0, blocks, lambda i, s: play_block(s, played + 1 + i * self.unroll), state
                )
                played += blocks * self.unroll
            state = lax.fori_loop(played + 1, stop + 1, play, state)
            return (stop, state), each(partial(self._read, final=False))(state)

        (_, state), readings = lax.scan(play_until, (played, state), stops)
        return moved((state, readings, each(partial(self._read, final=True))(state)), -1, 0)

    def first_readings(self, lanes: Lane) -> tuple[RunState, dict[str, Array], dict[str, Array]]:
        """The states before round 1, and what a checkpoint and the horizon would read off them."""
        state = jax.vmap(self._start)(lanes)
        read, finish = (jax.vmap(partial(self._read, final=final)) for final in (False, True))
        return state, read(state), finish(state)

    def first_targets(self, lanes: Lane) -> Target:
        """What round 1 is measured against."""
        return jax.vmap(self._first_target)(lanes)

    def every_step(self, lane: Lane, t: Int[Array, ""]) -> tuple[RunState, dict[str, Array]]:
        """Each step of one run, taken once: its trace shows all that the parts' code does."""
        streams = run_streams(self.seed, lane.instance, lane.run)
        state = self._play(t, lane, streams, self._first_target(lane), self._start(lane))
        return state, self._read(state, final=False) | self._read(state, final=True)

    def _view(self, lane: Lane) -> tuple[Problem, Policy, Task]:
        problem = self.problem.with_outcomes(eqx.combine(lane.own_outcomes, self.problem.outcomes))
        policy = eqx.combine(lane.own_policy, self.policy)
        scale = {} if lane.scale is None else lane.scale._asdict()
        task = policy.unchecked_task(problem, self.horizon)
        return problem, policy, dataclasses.replace(task, marks_nan=self.watches, **scale)

    def _scored_means(self, problem: Problem, task: Task, t: Array) -> Float[Array, " arms"]:
        means = problem.outcomes.means_at(t)
        return means + task.origin if self.scores_origin and task.origin is not None else means

    def _first_target(self, lane: Lane) -> Target:
        problem, _, task = self._view(lane)
        return Target.of(problem, lane.solution, self._scored_means(problem, task, jnp.int32(1)))

    def _target_in(self, t: Array, problem: Problem, lane: Lane, means: Array) -> Target:
        if self.phases is None:
            return Target.of(problem, Solution.search(problem, self.baseline, means), means)
        rounds, table = self.phases
        phase = jnp.searchsorted(rounds, t, side="right", method="scan_unrolled") - 1
        # A single instance is the same for all runs, which then share the work on its target.
        solution = jax.tree.map(lambda x: x[phase][lane.instance if x.shape[1] > 1 else 0], table)
        return Target.of(problem, solution, means)

    def _start(self, lane: Lane) -> RunState:
        problem, policy, task = self._view(lane)
        names = ["regret"] + ([] if problem.no_guarantee else ["positive_regret"])
        moving = not problem.outcomes.stationary
        names += ["optimum", "lead"] if moving else []
        return RunState(
            policy.init(task),
            {name: RunningSum.zeros() for name in names},
            tuple(recorder.init(task) for recorder in self.recorders),
            self._first_target(lane) if moving else None,
            Fault.none() if self.watches else None,
        )

    def _play(
        self, t: Int[Array, ""], lane: Lane, streams: KeyWords, target: Target, state: RunState
    ) -> RunState:
        problem, policy, task = self._view(lane)
        keys, like = round_keys(streams, t), target.best if self.watches else None
        played = play_round(policy, task, problem.outcomes, state.policy, keys, t, like)

        means, moving_target = self._scored_means(problem, task, t), state.moving_target
        if moving_target is not None:
            anew = partial(self._target_in, t, problem, lane, means)
            changes = problem.outcomes.changes_at(t)
            target = moving_target = lax.cond(changes, anew, lambda: state.moving_target)
        gap, shortfall = target.losses(problem, keys.scoring, played.action, means)
        terms = {"regret": gap, "positive_regret": shortfall, **target._asdict()}
        played = played._replace(shortfall=shortfall)
        return RunState(
            played.after,
            {name: running.add(terms[name]) for name, running in state.sums.items()},
            tuple(
                recorder.step(task, recorded, played)
                for recorder, recorded in zip(self.recorders, state.recorders, strict=True)
            ),
            moving_target,
            state.fault and state.fault.after(problem, task, played, keys.select, gap, target),
        )

    def _read(self, state: RunState, final: bool) -> dict[str, Array]:
        readings = {} if final else {name: total.value for name, total in state.sums.items()}
        for recorder, recorded in zip(self.recorders, state.recorders, strict=True):
            if recorder.final_only == final:
                readings |= readings_of(recorder, recorded)
        return readings


def split_policy(policy: Policy) -> tuple[Policy, Policy]:
    """The hyperparameters, which each lane has its own copy of, and the larger tables.

    Steps see both alike: the split decides only which settings share a compiled loop.
    """
    return eqx.partition(policy, lambda leaf: leaf.size <= 2)
