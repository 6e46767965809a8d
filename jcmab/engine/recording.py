"""What a simulation can record besides regret."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PyTree

from jcmab.core.compensated import RunningSum
from jcmab.core.errors import InputError, unknown_name
from jcmab.core.parts import Part
from jcmab.engine.round import Round
from jcmab.policies import Policy, Task
from jcmab.problem import Problem
from jcmab.structures.base import Action

RESULT_NAMES = (
    *("regret", "reward", "approx_regret", "positive_regret", "optimum", "lead"),
    *("optimum_is_exact", "best_action", "arm_label"),
)
"""The variables of a result that no recorder makes."""
AXES = ("policy", "family", "kind", "position", "instance", "run", "round", "arm", "slot")
"""The dimensions and coordinates of a result."""


class Recorder(Part):
    """Keeps a state through a run, and reads named arrays off it at each checkpoint."""

    final_only = False
    """Whether to keep only the reading at the horizon."""
    is_trace = False
    """Whether it reads single rounds, so that every round is recorded by default."""
    dims: eqx.AbstractClassVar[dict[str, tuple[str, ...]]]
    """The names of the axes of each array that `read` gives."""

    def check(self, problem: Problem, policy: Policy) -> None:
        """Raise `InputError` for a problem or policy that this cannot record."""

    @abstractmethod
    def init(self, task: Task) -> PyTree[Array]:
        """The state before round 1."""

    @abstractmethod
    def step(self, task: Task, state: PyTree[Array], played: Round) -> PyTree[Array]:
        """The state after a round."""

    def read(self, state: PyTree[Array]) -> dict[str, Array]:
        """The arrays to record: by default the state itself, under the one name in `dims`."""
        return dict.fromkeys(self.dims, state)


class RealisedReward(Recorder):
    """The cumulative reward with each round's outcomes in place of the means."""

    dims: ClassVar = {"realised_reward": ()}

    def init(self, task: Task) -> RunningSum:
        return RunningSum.zeros()

    def step(self, task: Task, state: RunningSum, played: Round) -> RunningSum:
        outcomes = played.draw(None).astype(jnp.float32)
        return state.add(task.structure.estimate_reward(played.key, played.action, outcomes))

    def read(self, state: RunningSum) -> dict[str, Array]:
        return super().read(state.value)


class Pulls(Recorder):
    """How often each arm had been played by the horizon."""

    final_only = True
    dims: ClassVar = {"pulls": ("arm",)}

    def init(self, task: Task) -> Int[Array, " arms"]:
        return jnp.zeros(task.num_arms, jnp.int32)

    def step(self, task: Task, state: Int[Array, " arms"], played: Round) -> Int[Array, " arms"]:
        return state + task.structure.arm_mask(played.action)


class Observations(Pulls):
    """How often each arm had been observed by the horizon. Cascades make it differ from pulls."""

    dims: ClassVar = {"observations": ("arm",)}

    def step(self, task: Task, state: Int[Array, " arms"], played: Round) -> Int[Array, " arms"]:
        return state + played.feedback.observed


class Actions(Recorder):
    """The action of each recorded round, flattened, in the form that the structure gives it."""

    is_trace = True
    dims: ClassVar = {"actions": ("slot",)}

    def init(self, task: Task) -> Int[Array, " slots"]:
        key = jax.random.key(0, impl="threefry2x32")
        like = jax.eval_shape(lambda: _flattened(task.structure.random_action(key)))
        return jnp.zeros(like.shape, like.dtype)

    def step(self, task: Task, state: Int[Array, " slots"], played: Round) -> Int[Array, " slots"]:
        return _flattened(played.action).astype(state.dtype)


class Played(Recorder):
    """Which arms the action of each recorded round held."""

    is_trace = True
    dims: ClassVar = {"played": ("arm",)}

    def init(self, task: Task) -> Array:
        return jnp.zeros(task.num_arms, bool)

    def step(self, task: Task, state: Array, played: Round) -> Array:
        return task.structure.arm_mask(played.action)


def _flattened(action: Action) -> Array:
    return jnp.concatenate([jnp.ravel(leaf) for leaf in jax.tree.leaves(action)])


NAMED: dict[str, type[Recorder]] = {
    name: kind
    for kind in (RealisedReward, Pulls, Observations, Actions, Played)
    for name in kind.dims
}


def as_recorders(record: Any) -> tuple[Recorder, ...]:
    """Recorders from a name, a recorder, or a list of them."""
    single = isinstance(record, str | Recorder) or not isinstance(record, Iterable)
    recorders: list[Recorder] = []
    for entry in [record] if single else record:
        if not isinstance(entry, Recorder):
            if not isinstance(entry, str) or entry not in NAMED:
                raise unknown_name("record", entry, NAMED)
            entry = NAMED[entry]()
        if type(entry) not in NAMED.values() or type(entry) not in map(type, recorders):
            recorders.append(entry)
    _check_names(recorders)
    return tuple(recorders)


def _check_names(recorders: list[Recorder]) -> None:
    owners = dict.fromkeys((*RESULT_NAMES, *AXES), "every result")
    for recorder in recorders:
        for name in recorder.dims:
            if name in owners:
                raise InputError(
                    f"{type(recorder).__name__} records {name!r}, but {owners[name]} uses that "
                    "name already. Give it another in `dims`."
                )
            owners[name] = f"an earlier {type(recorder).__name__}"
    for recorder in recorders:
        for axis in {axis for axes in recorder.dims.values() for axis in axes} - {"arm", "slot"}:
            if axis in owners:
                raise InputError(
                    f"{type(recorder).__name__} has an axis {axis!r}, but {owners[axis]} uses that "
                    "name already. Give it another in `dims`."
                )


def readings_of(recorder: Recorder, state: PyTree[Array]) -> dict[str, Array]:
    """What `recorder` reads off `state`, if that is what its `dims` declare."""
    readings = recorder.read(state)
    found = {name: jnp.ndim(values) for name, values in readings.items()}
    if found != (declared := {name: len(axes) for name, axes in recorder.dims.items()}):
        raise InputError(
            f"{type(recorder).__name__} reads arrays with these numbers of axes: {found}, but its "
            f"`dims` declare {declared}. Make them agree."
        )
    return readings
