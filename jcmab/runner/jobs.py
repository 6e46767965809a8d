"""A job: the runs of one problem and of policies that share a compiled loop, cut into batches."""

import hashlib
import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from jcmab.core.precision import single_precision
from jcmab.core.programs import jit
from jcmab.core.tracing import collector_paused
from jcmab.core.xla_options import one_off_options
from jcmab.engine.loop import Lane, Loop, RunState, split_outcomes, split_policy
from jcmab.engine.scoring import Target, first_targets, rounding_residues
from jcmab.policies import Policy
from jcmab.problem import Problem
from jcmab.runner.compiling import Program, program_for, shapes_of
from jcmab.runner.planning import Hardware, check_fits

_MOST_STOPS = 256
_READINGS_BYTES = 2**16
"""What one call may hand back for each lane, unless a single reading is larger."""


@cache
def _first_targets() -> Any:
    options = one_off_options(jax.default_backend())
    return jit(first_targets, static_argnums=1, compiler_options=options)


class Instances:
    """A problem's instances, and what each is measured against."""

    def __init__(self, problem: Problem, baseline: str, horizon: int):
        self.problem, self.cast = problem, single_precision(problem)
        self._search = self.cast, baseline, rounding_residues(problem, horizon)
        self.own_outcomes = split_outcomes(self.cast.outcomes)[0]

    @cached_property
    @collector_paused()
    def target_shapes(self) -> Target:
        """The shapes of `targets`, without the search."""
        return _first_targets().eval_shape(*self._search)

    @cached_property
    def targets(self) -> Target:
        """The target of round 1 for each instance."""
        return jax.device_get(_first_targets()(*self._search))

    @cached_property
    def optimum(self) -> np.ndarray:
        """Each instance's optimum in round 1, in float64."""
        if self.problem.structure.reward_is_estimate:
            return np.asarray(self.targets.optimum, np.float64)
        return self.problem.values(self.targets.best)


def sharing_a_loop(policies: list[Policy]) -> list[list[int]]:
    """The places of the policies, in groups that differ in hyperparameter values alone."""
    groups: dict[Any, list[int]] = {}
    for place, policy in enumerate(policies):
        leaves, structure = jax.tree.flatten(shapes_of(policy))
        tables = _digest(split_policy(policy)[1])
        groups.setdefault((structure, tuple(leaves), tables), []).append(place)
    return list(groups.values())


@dataclass
class Job:
    """Its lanes are numbered through policies, then instances, then runs."""

    loop: Loop
    instances: Instances
    problem_place: int
    policies: list[Policy]
    policy_places: list[int]
    runs: range
    rounds: Int[np.ndarray, " rounds"]
    hardware: Hardware
    compiler_options: dict[str, Any]
    width: int = 1
    rounds_per_call: int = 1

    @property
    def shape(self) -> tuple[int, int, int]:
        """How many policies, instances and runs there are."""
        return len(self.policies), self.instances.problem.outcomes.num_instances, len(self.runs)

    @property
    def num_batches(self) -> int:
        """How many batches of `width` hold all lanes."""
        return -(-math.prod(self.shape) // self.width)

    def places(self, batch: int) -> tuple[Int[np.ndarray, " lanes"], ...]:
        """The policy, the instance and the run of each lane that a batch really has."""
        end = min((batch + 1) * self.width, math.prod(self.shape))
        return np.unravel_index(np.arange(batch * self.width, end), self.shape)

    def lanes(self, batch: int) -> Lane:
        """The lanes of a batch; the last is repeated to fill it."""
        places = np.array(self.places(batch), np.int32)
        policy, instance, run = np.pad(places, ((0, 0), (0, self.width - places.shape[1])), "edge")
        per_instance = self.instances.own_outcomes, self.instances.targets
        return Lane(
            jax.tree.map(lambda x: x[policy], self._hyperparameters),
            instance,
            run + np.int32(self.runs.start),
            *jax.tree.map(lambda x: np.asarray(x)[instance], per_instance),
        )

    @cached_property
    def _hyperparameters(self) -> Policy:
        return jax.tree.map(lambda *x: np.stack(x), *(split_policy(p)[0] for p in self.policies))

    @cached_property
    def _lane_shapes(self) -> Lane:
        number: Any = np.zeros(1, np.int32)
        instances = self.instances
        policy, outcomes = self._hyperparameters, instances.own_outcomes
        return _with_lanes(Lane(policy, number, number, outcomes, instances.target_shapes), 1)

    @cached_property
    def shapes(self) -> tuple[RunState, dict[str, Any], dict[str, Any]]:
        """The shapes of the state, the readings and the final readings of a batch of one lane."""
        return _start_and_read.eval_shape(self.loop, self._lane_shapes)

    @cached_property
    def stops_per_call(self) -> int:
        """How many checkpoints one call can pass."""
        return max(1, min(len(self.rounds), _MOST_STOPS, _READINGS_BYTES // _bytes(self.shapes[1])))

    def plan(self, wanted_width: int | None) -> None:
        """Choose the width of the batches, and a safely small first number of rounds per call."""
        problem = self.instances.problem
        working = problem.oracle.working_bytes(problem.structure)
        working += self.policies[0].working_bytes(problem.structure)
        lane_bytes = working + _bytes((self.shapes, self._lane_shapes))
        check_fits("A single run", lane_bytes, "Use a smaller problem, oracle or window.")
        if self.hardware.platform != "cpu":
            lane_bytes += self.stops_per_call * _bytes(self.shapes[1])
        self.width = self.hardware.batch_width(math.prod(self.shape), lane_bytes, wanted_width)
        self.rounds_per_call = max(1, 2**27 // (lane_bytes * max(self.width, 64)))

    def empty_state(self) -> RunState:
        """Zeros in the shape of a batch's state, which its first call replaces."""
        shapes = _with_lanes(self.shapes[0], self.width)
        return jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), shapes)

    @cached_property
    def program(self) -> Program:
        """The loop for this job's batches."""
        batch = _with_lanes((self._lane_shapes, self.shapes[0]), self.width)
        arguments = self.loop, *batch, np.int32(0), np.zeros(self.stops_per_call, np.int32)
        options = self.hardware.options_for(self.width) | self.compiler_options
        return program_for(arguments, self.hardware.devices, options)

    @cached_property
    def loop_on_devices(self) -> Loop:
        """The shared arrays, sent to the devices once."""
        return jax.device_put(self.loop, self.program.shared)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the traced code and of all its inputs."""
        code = np.frombuffer(self.program.lowered.as_text().encode(), np.uint8)
        return _digest((code, self.loop, self._hyperparameters, self.instances.own_outcomes))


@jit
def _start_and_read(loop: Loop, lanes: Lane) -> tuple[RunState, dict[str, Any], dict[str, Any]]:
    state = loop.start(lanes)
    return state, loop.read(state), loop.finish(state)


def _with_lanes(stacked: Any, lanes: int) -> Any:
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((lanes, *x.shape[1:]), x.dtype), stacked)


def _bytes(shapes: Any) -> int:
    return sum(math.prod(x.shape) * x.dtype.itemsize for x in jax.tree.leaves(shapes))


def _digest(tree: Any) -> str:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(tree):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()[:16]
