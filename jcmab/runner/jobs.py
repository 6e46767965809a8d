"""A job: the runs of one problem and of policies that share a compiled loop, cut into batches."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Int

from jcmab.core.precision import single_precision
from jcmab.core.programs import digest, jit
from jcmab.core.user_code import holds_user_code
from jcmab.engine.backends import StretchKernel, Tables, no_kernel, size_in_bytes, stops_per_stretch
from jcmab.engine.centring import Scale
from jcmab.engine.instances import Instances
from jcmab.engine.loop import Lane, Loop, RunState, split_policy
from jcmab.outcomes.base import split_by_instance
from jcmab.policies import Policy
from jcmab.runner.compiling import Program, UserCode, kernel_for, shapes_of
from jcmab.runner.planning import Hardware, check_fits


@dataclass
class Member:
    """One setting of a policy, as a job plays it."""

    place: int
    """Its place along the result's `policy` dimension."""
    label: str
    hyperparameters: Policy
    scale: Scale | None


class Groups:
    """Sorts policies into groups that differ in hyperparameter values alone, and share a loop.

    Each group keeps one copy of its tables, however many settings it has.
    """

    def __init__(self, instances: Instances):
        self._instances = instances
        self.found: dict[Any, tuple[Policy, list[Member]]] = {}
        """The first policy of each group, and all its members."""
        self._last: tuple[list[Any], str] = [], digest()

    def add(self, place: int, label: str, ready: Policy) -> None:
        """Put a policy that is ready for the problem in its group."""
        policy = single_precision(ready)
        scale = single_precision(self._instances.centring.scale_for(ready))
        own, tables = split_policy(policy)
        leaves, layout = jax.tree.flatten(shapes_of((policy, scale)))
        key = layout, tuple(leaves), self._digest(jax.tree.leaves(tables))
        self.found.setdefault(key, (policy, []))[1].append(Member(place, label, own, scale))

    def _digest(self, tables: list[Any]) -> str:
        if list(map(id, tables)) != list(map(id, self._last[0])):
            self._last = tables, digest(tables)
        return self._last[1]


@dataclass
class Job:
    """Its lanes are numbered through policies, then instances, then runs."""

    loop: Loop
    instances: Instances
    problem_place: int
    members: list[Member]
    runs: range
    rounds: Int[np.ndarray, " rounds"]
    hardware: Hardware
    compiler_options: dict[str, Any]
    backend: str | None
    """None until `plan` has chosen one."""
    width: int = 1
    rounds_per_call: int = 1
    _program: Program | None = field(default=None, init=False)
    _loop_on_devices: Loop | None = field(default=None, init=False)

    @property
    def shape(self) -> tuple[int, int, int]:
        """How many policies, instances and runs there are."""
        return len(self.members), self.instances.problem.outcomes.num_instances, len(self.runs)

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
        hyperparameters, scales = self._by_member
        solutions = jax.tree.map(
            lambda x, like: np.asarray(x, like.dtype),
            self.instances.first,
            self._lane_shapes.solution,
        )
        return Lane(
            jax.tree.map(lambda x: x[policy], hyperparameters),
            instance,
            run + np.int32(self.runs.start),
            jax.tree.map(lambda x: x[instance], self._own_outcomes),
            jax.tree.map(lambda x: x[instance], solutions),
            jax.tree.map(lambda x: x[policy, instance], scales),
        )

    @cached_property
    def _by_member(self) -> tuple[Policy, Scale | None]:
        pairs = ((member.hyperparameters, member.scale) for member in self.members)
        return jax.tree.map(lambda *x: np.stack(x), *pairs)

    @cached_property
    def _own_outcomes(self) -> Any:
        return split_by_instance(self.instances.cast.outcomes)[0]

    @cached_property
    def _lane_shapes(self) -> Lane:
        number: Any = np.zeros(1, np.int32)
        per_instance = self._own_outcomes, self.instances.first_shapes, self.members[0].scale
        return _with_lanes(Lane(self._by_member[0], number, number, *per_instance), 1)

    @cached_property
    def user_code(self) -> UserCode | None:
        """What the user's code does today, if the loop runs any."""
        if not holds_user_code(self.loop):
            return None
        return UserCode.of(self.loop, _with_lanes(self._lane_shapes))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the user's code as it was traced, and of all its inputs; "" without any."""
        if self.user_code is None:
            return ""
        inputs = self.instances.cast, self.loop.policy, self.loop.recorders, self._by_member[0]
        return digest(self.user_code.fingerprint, inputs)

    @cached_property
    def shapes(self) -> tuple[RunState, dict[str, Any], dict[str, Any]]:
        """The shapes of the state, the readings and the final readings of a batch of one lane."""
        return _first_readings.eval_shape(self.loop, self._lane_shapes)

    @cached_property
    def stops_per_call(self) -> int:
        """How many checkpoints one call can pass."""
        return stops_per_stretch(len(self.rounds), self.shapes[1])

    def plan(self, wanted_width: int | None) -> None:
        """Choose the back end, the width of the batches, and a safely short first stretch."""
        problem = self.instances.problem
        working = problem.oracle.working_bytes(problem.structure)
        policy = eqx.combine(self.members[0].hyperparameters, self.loop.policy)
        working += policy.working_bytes(problem.structure)
        if self.instances.searches_in_loop:
            working += problem.reference.working_bytes(problem.structure)
        if self.user_code and self.user_code.blocks_threads and self.hardware.platform == "cpu":
            self.hardware = Hardware(self.hardware.devices[:1])
        lane_bytes = working + size_in_bytes((self.shapes, self._lane_shapes))
        check_fits("A single run", lane_bytes, "Use a smaller problem, oracle or window.")
        if self.hardware.platform != "cpu":
            lane_bytes += self.stops_per_call * size_in_bytes(self.shapes[1])
        if self.backend != "xla":
            kernel = self._kernel()
            if isinstance(kernel, str) and self.backend == "kernel":
                raise no_kernel(kernel)
            self.backend = "xla" if isinstance(kernel, str) else "kernel"
        lanes, is_kernel = math.prod(self.shape), self.backend == "kernel"
        self.width = self.hardware.batch_width(lanes, lane_bytes, wanted_width, is_kernel)
        self.rounds_per_call = max(1, 2**27 // (lane_bytes * max(self.width, 64)))

    def empty_state(self) -> RunState:
        """Zeros in the shape of a batch's state, which its first call replaces."""
        shapes = _with_lanes(self.shapes[0], self.width)
        return jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), shapes)

    def _arguments(self, width: int) -> tuple[Any, ...]:
        batch = _with_lanes((self._lane_shapes, self.shapes[0]), width)
        return self.loop, *batch, np.int32(0), np.zeros(self.stops_per_call, np.int32)

    @cached_property
    def _tables(self) -> Tables:
        return Tables(self.loop)

    def _kernel(self) -> StretchKernel | str:
        # A long sweep cannot keep every kernel, so none is kept here.
        return kernel_for(self._tables, self._arguments(1), self.user_code)

    @property
    def program(self) -> Program:
        """The loop for this job's batches."""
        if self._program is None:
            kernel: Any = self._kernel() if self.backend == "kernel" else None
            options = (
                {} if kernel else self.hardware.options_for(self.width)
            ) | self.compiler_options
            arguments, devices = self._arguments(self.width), self.hardware.devices
            self._program = Program(arguments, devices, options, self.user_code, kernel)
            self.rounds_per_call = max(self.rounds_per_call, self._program.slot.pace)
        return self._program

    def play(self, lanes: Lane, state: RunState, played: int, stops: np.ndarray) -> Any:
        """The next state, the readings at `stops` and the final readings."""
        program = self.program
        if self._loop_on_devices is None:
            self._loop_on_devices = program.placed(self.loop, program.shared)
        arrays = program(self._loop_on_devices, lanes, state, np.int32(played), stops)
        return jax.tree.unflatten(jax.tree.structure(self.shapes), jax.block_until_ready(arrays))

    def release(self) -> None:
        """Let go of the executable, so that a long sweep holds only a few."""
        self._program = self._loop_on_devices = None


_first_readings = jit(Loop.first_readings)


def _with_lanes(stacked: Any, *lanes: int) -> Any:
    """The shapes of `stacked` with this many lanes; with none, those of a single run."""
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((*lanes, *x.shape[1:]), x.dtype), stacked)
