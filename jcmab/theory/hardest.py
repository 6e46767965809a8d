"""The means in a box that make a bound greatest."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.precision import float64
from jcmab.core.programs import entry_point, jit
from jcmab.outcomes.base import like_means
from jcmab.policies import Policy
from jcmab.problem import Problem
from jcmab.structures import Structure
from jcmab.theory.bound_query import BoundQuery
from jcmab.theory.deciding_actions import TOLERANCE, DecidingActions, Instance, facts_of, padded_row
from jcmab.theory.derivatives import Formula, Point, one_instance
from jcmab.theory.known_bounds import BOUNDS
from jcmab.theory.regret_bounds import query_for
from jcmab.theory.search.choose import Means
from jcmab.theory.search.witnesses import Rule

_LAST_RATE, _SETTLING_RATE = 1e-4, 1e-2
_RIDGES, _SETTLING_STEPS, _RECENT_SLOPES = 3, 100, 50


@entry_point
def hardest_instance(
    problem: Problem,
    horizon: float,
    low: ArrayLike,
    high: ArrayLike,
    floor: float,
    bound: str = "gap_dependent",
    policy: Policy | None = None,
    *,
    starts: int = 4,
    steps: int = 300,
    seed: int = 0,
    **assumed: Any,
) -> Problem:
    """`problem` with the means from `low` to `high` that make a bound greatest, for Δ_min >= floor.

    This is a local search with Optax's Adam, from the problem's own means and from further random
    `starts`. Each of its `steps` searches for the gaps. `assumed` are the `alpha` and `smoothness`
    of `bounds`.
    """
    problem = one_instance(problem, None)
    if bound in ("lower_gaussian", "epsilon_greedy"):
        raise InputError(f"{bound} cannot be climbed by its gradient. Choose another bound.")
    with float64():
        query = query_for(bound, problem, horizon, policy, **assumed)
        if query.no_arm_gaps:
            raise InputError(f"The floor needs the gaps of each arm. {query.no_arm_gaps}")
        own = query.rows[0]
        low, high = (like_means("end", checks.numbers("Each end", x), own) for x in (low, high))
        if np.any(low > high):
            raise InputError("low must not lie above high.")
        for end in (low, high):
            _with_means(problem, end)
        climber = _Climber(bound, query, low, high, checks.number("floor", floor, 0, strict=True))
        random = np.random.default_rng(checks.whole("seed", seed, 0))
        for means in [
            own,
            *random.uniform(low, high, (checks.whole("starts", starts, 0), len(own))),
        ]:
            climber.start_from(means, checks.whole("steps", steps))
    if climber.best is None:
        raise InputError(
            f"No means in the box were found whose gaps are all at least {floor:g}. Lower the "
            "floor, widen the box, or start from means that meet it."
        )
    return _with_means(problem, climber.best)


class _Reading(NamedTuple):
    score: Any
    """The logarithm of the bound with floored gaps, less a penalty on those below the floor."""
    slope: Any
    value: Any
    least_gap: Any


class _Climber:
    """Climbs the score, and keeps the `best` means that it meets that obey the floor."""

    def __init__(self, name: str, query: BoundQuery, low: Any, high: Any, floor: float):
        self.query, self.finder, self.formula = query, query.searched[0], Formula.of(name, query)
        self.low, self.high, self.floor = low, high, floor
        width = (high - low).max()
        self.rate = max(min(floor, width) / 5, width / 40)
        self.best: Means | None = None
        self._height = -np.inf

    def start_from(self, means: Means, steps: int) -> None:
        """One search, whose steps stay long for a while and then shrink to settle on the floor."""
        fall = np.clip(np.linspace(-0.25, 1, steps), 0, 1) ** 1.5
        means, slopes = self._climb(np.clip(means, self.low, self.high), _LAST_RATE**fall)
        for _ in range(_RIDGES):
            if (further := self._along_ridge(means, slopes)) is None:
                break
            rates = np.geomspace(_SETTLING_RATE, _LAST_RATE, _SETTLING_STEPS)
            means, slopes = self._climb(further, rates)

    def _climb(self, means: Means, rates: np.ndarray) -> tuple[Means, list[Means]]:
        state, slopes = None, []
        for rate in self.rate * rates:
            slopes.append(self._read(means, margin=rate).slope)
            move, state = _adam(slopes[-1], state)
            means = np.clip(means + rate * np.asarray(move), self.low, self.high)
        return means, slopes[-_RECENT_SLOPES:]

    def _along_ridge(self, means: Means, slopes: list[Means]) -> Means | None:
        """Higher means in the direction that all `slopes` agree on, if there are any.

        Adam stalls on a kink, where the steep sides drown the gentle rise along it.
        """
        from scipy.optimize import linprog

        room = [*zip(self.low - means, self.high - means, strict=True), (None, None)]
        rises = np.column_stack([-np.array(slopes), np.ones(len(slopes))])
        solved = linprog(np.append(0 * means, -1), rises, np.zeros(len(slopes)), bounds=room)
        if not solved.success:
            return None
        shares = np.append(0, 0.5 ** np.arange(8))[:, None]
        points = np.clip(means + shares * solved.x[:-1], self.low, self.high)
        scores = np.array([self._read(point, margin=0).score for point in points])
        return points[scores.argmax()] if scores.max() > scores[0] + 1e-5 else None

    def _read(self, means: Means, margin: float) -> _Reading:
        known, deciding = (
            self.query.known,
            self.finder(means, Rule(self.finder.alpha, TOLERANCE))[0],
        )
        here, aim = Instance(means, known.alpha, known.std), np.float64(self.floor + margin)
        reading = jax.device_get(_reading(*self.formula, known.structure, deciding, here, aim))
        if reading.least_gap >= self.floor and reading.value > self._height:
            self.best, self._height = means, reading.value
        return reading


def _with_means(problem: Problem, means: Any) -> Problem:
    outcomes = type(problem.outcomes)(**problem.outcomes.arguments() | {"means": means})
    return Problem(problem.structure, outcomes, problem.oracle)


@jit
def _reading(
    formula: Formula,
    point: Point,
    structure: Structure,
    found: DecidingActions,
    here: Instance,
    aim: Any,
) -> _Reading:
    choose, positive = BOUNDS[formula.name].choose, jax.tree.map(padded_row, found.positive())

    def score(means: Array) -> tuple[Array, tuple[Array, Array]]:
        facts = facts_of(structure, found, here._replace(means=means))
        floored = {name: positive[name] * jnp.maximum(facts[name], aim) for name in positive}
        short = (floored["arm_min"] - facts["arm_min"]) / aim
        height = jnp.log(choose(formula(point, facts | floored)) + 1e-300)
        least = jnp.where(positive["delta_min"], facts["delta_min"], jnp.inf)
        return height - short.sum() - short.max(), (choose(formula(point, facts)), least)

    (height, rest), slope = jax.value_and_grad(score, has_aux=True)(here.means)
    return _Reading(height, slope, *rest)


@jit
def _adam(slope: Float[Array, " arms"], state: Any) -> tuple[Any, Any]:
    import optax

    adam = optax.scale_by_adam(b1=0.8, b2=0.95)
    # Plain tuples, as `jit` would take Optax's own class for the user's and trace on each call.
    move, state = adam.update(slope, optax.ScaleByAdamState(*state) if state else adam.init(slope))
    return move, tuple(state)
