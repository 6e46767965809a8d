"""Both one-sided derivatives of a bound in each of its arguments."""

from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.precision import float64
from jcmab.core.programs import entry_point, jit
from jcmab.policies import Policy
from jcmab.problem import Problem
from jcmab.schedules import Zeta
from jcmab.structures import Power, Structure
from jcmab.theory.bound_query import BoundQuery, FormulaConstants
from jcmab.theory.deciding_actions import (
    DecidingActions,
    Facts,
    Finder,
    Instance,
    checked_alpha,
    facts_along,
    facts_of,
    padded_row,
)
from jcmab.theory.known_bounds import BOUNDS, Terms
from jcmab.theory.regret_bounds import query_for
from jcmab.theory.search.listing import Listing
from jcmab.theory.thresholds import Smoothness

if TYPE_CHECKING:
    import pandas as pd

Point = dict[str, Any]
"""The numbers "n", "gamma", "omega" and "c", where a bound has them."""

_OPENED = 1e-10


class Formula(eqx.Module):
    """The smooth cases of a bound, as a function of its parameters and an instance's facts."""

    name: str = eqx.field(static=True)
    setting: FormulaConstants

    def __call__(self, point: Point, facts: Facts) -> Float[Array, " cases"]:
        setting = self.setting
        if "gamma" in point:
            setting = setting._replace(smoothness=Power(point["gamma"], point["omega"]))
        if "c" in point and type(setting.schedule) is Zeta:
            setting = setting._replace(schedule=Zeta(point["c"]))
        terms = Terms(setting, facts, point["n"], point.get("c"))
        return jnp.atleast_1d(BOUNDS[self.name].cases(terms))

    @classmethod
    def of(cls, name: str, query: BoundQuery) -> tuple["Formula", Point]:
        """The bound `name` for a query of one instance, and the parameters that it has there."""
        known, setting, varied = query.known, query.setting(query.known), BOUNDS[name].parameters
        point = {"n": known.horizon}
        if "gamma" in varied and isinstance(known.smoothness, Power):
            point |= {"gamma": known.smoothness.gamma, "omega": known.smoothness.omega}
        if "c" in varied and (name != "general_schedule" or type(setting.schedule) is Zeta):
            point["c"] = setting.c(query.facts["delta_min"][0])
        return cls(name, setting), {key: np.asarray(x, np.float64) for key, x in point.items()}


class _Expansion:
    """A bound to first order around the one instance of a query."""

    def __init__(self, name: str, query: BoundQuery):
        self.bound, self.structure, self.means = BOUNDS[name], query.structure, query.rows[0]
        self.finder, (self.deciding,), _ = query.searched
        self.formula, self.point = Formula.of(name, query)
        self.here = Instance(self.means, query.known.alpha)
        facts = jax.tree.map(itemgetter(0), query.facts)
        self.optimum, self.std = facts["optimum"], facts["std"]
        cases, (self.by_point, self.by_facts) = self._linearised(facts)
        self.value = float(self.bound.choose(cases))
        if not np.isfinite(self.value):
            raise InputError(f"The bound {name!r} overflows float64, so it has no derivative.")
        self.active = np.isclose(cases, self.value, 1e-11, 0)
        self.by_facts["std"] = None

    def sides(self) -> dict[str, np.ndarray]:
        """A row of left and a row of right derivatives, for the means and for each parameter."""
        pulled = [
            _pull_back(self.structure, self.deciding, self.here, jax.tree.map(row, self.by_facts))
            for row in map(itemgetter, range(len(self.active)))
        ]
        slopes = {name: [getattr(query, name) for query in pulled] for name in ("means", "alpha")}
        found = {
            name: np.reshape([self._of_cases(of_cases, side) for side in (-1, 1)], (2, -1))
            for name, of_cases in (slopes | self.by_point).items()
        }
        finder, means, rule = self.finder, self.means, self.finder.rule(self.means)
        step = finder.step(means, self.optimum)
        is_tied = finder.is_tied(self.deciding, means, self.bound.reads)
        self._refuse_unknown_slopes(is_tied)
        if is_tied and isinstance(finder.search, Listing):
            finder = Finder(
                self.structure, finder.search.near(means, rule, 1e4 * step), finder.alpha
            )
        for row, side in enumerate((-1, 1)):
            for arm in range(len(means)) if is_tied else ():
                direction = Instance(np.eye(1, len(means), arm)[0], np.zeros(()))
                nearby = finder(means + side * step * direction.means, rule)[0]
                found["means"][row, arm] = self._probed(nearby, direction, side)
            if rule.alpha < 1:
                moved = rule.alpha + side * min(step / abs(self.optimum or 1), 1 - rule.alpha)
                nearby = finder(means, rule._replace(alpha=moved))[0]
                found["alpha"][row] = self._probed(nearby, Instance(0 * means, np.ones(())), side)
        if rule.alpha == 1 and self.bound.has_poles and self.optimum > 0:
            # Above 1, the optimum itself would be bad.
            found["alpha"][1] = np.inf
        return found

    def _of_cases(self, slopes: Any, side: int) -> Any:
        """The derivative from the left (-1) or the right (1), given that of each case."""
        sign = side * self.bound.sign
        return sign * np.min(sign * np.asarray(slopes)[self.active], axis=0)

    def _probed(self, nearby: DecidingActions, direction: Instance, side: int) -> float:
        """The same, from the deciding actions found a small step to that side."""
        facts, slopes = jax.device_get(facts_along(self.structure, nearby, self.here, direction))
        slack = self.finder.rule(self.means).slack(self.optimum, self.means)
        positive = nearby.positive()
        new = {name: padded_row(positive[name]) & (facts[name] <= slack) for name in positive}
        if self.bound.has_poles and any(new[name].any() for name in self.bound.reads):
            shut, opened = (self._with_gaps(facts, new, size) for size in (0.0, _OPENED))
            if not (np.isfinite(shut) and np.isclose(shut, opened, rtol=1e-9)):
                return side * np.inf
        terms = [np.dot(self.by_facts[name], slopes[name]) for name in [*self.bound.reads, "means"]]
        return self._of_cases(np.sum(terms, axis=0), side)

    def _with_gaps(self, facts: Facts, where: dict[str, Any], size: float) -> float:
        changed = {name: np.where(where[name], size, facts[name]) for name in where}
        return float(self.bound.choose(self._linearised(facts | changed | {"std": self.std})[0]))

    def _linearised(self, facts: Facts) -> Any:
        return jax.device_get(_linearised(self.formula, self.point, facts))

    def _refuse_unknown_slopes(self, is_tied: bool) -> None:
        name = self.formula.name
        if name == "lower_gaussian" and is_tied:
            raise InputError(
                "Some actions are tied, so lower_gaussian has a kink or a pole here, and its "
                "program gives no one-sided derivatives. Move the means apart."
            )
        if name == "lower_top_k" and self.std is None and np.isin(self.means, (0, 1)).any():
            raise InputError(
                "The Bernoulli divergence has an infinite slope at a mean of 0 or 1, and so has "
                "lower_top_k. Move such means inside."
            )


@entry_point
def sensitivity(
    problem: Problem,
    horizon: float,
    bound: str = "gap_dependent",
    policy: Policy | None = None,
    *,
    alpha: float | None = None,
    smoothness: Smoothness | None = None,
    instance: int | None = None,
) -> "pd.DataFrame":
    """The derivatives of a bound in each mean and in n, gamma, omega, c and alpha, in float64.

    gamma and omega move the smoothness and leave the gaps. For `epsilon_greedy`, c stays fixed and
    the policy's gamma follows Theorem 4. If actions are tied, each arm costs two more searches.
    `instance` picks one of several; the other arguments are those of `bounds`.

    Returns:
        A row for each "mean[i]" and for each parameter that the bound has, with its `value`, the
        derivatives from the `left` and the `right`, and their `kind`: "smooth", "kink" if they
        differ, or "pole" if a zero gap opens to a side, whose derivative is then infinite.
    """
    import pandas as pd

    with float64():
        query = query_for(
            bound, one_instance(problem, instance), horizon, policy, alpha, smoothness
        )
        expansion = _Expansion(bound, query)
        sides = expansion.sides()
    point = expansion.point | ({} if query.structure.minimize else {"alpha": query.known.alpha})
    names = [name for name in BOUNDS[bound].parameters if name in point]
    left, right = np.concatenate([sides[name] for name in ["means", *names]], axis=1) + 0.0
    rounding = 1e-12 * np.abs(np.nan_to_num(sides["means"], posinf=0, neginf=0)).max()
    is_smooth = np.isclose(left, right, rtol=1e-9, atol=rounding)
    kinds = np.where(
        np.isinf(left) | np.isinf(right), "pole", np.where(is_smooth, "smooth", "kink")
    )
    values = np.append(expansion.means, [point[name] for name in names])
    rows = [*(f"mean[{arm}]" for arm in range(query.structure.num_arms)), *names]
    columns = {"value": values, "left": left, "right": right, "kind": kinds}
    if labels := query.structure.arm_labels():
        columns["label"] = np.array([*labels, *names])
    table = pd.DataFrame(columns, pd.Index(rows, name="parameter"))
    table.attrs = {"bound": bound, "value": expansion.value, "horizon": float(point["n"])}
    return table


def one_instance(problem: Problem, instance: int | None) -> Problem:
    """The problem of `instance`, which may be None if there is only one."""
    checked_alpha(problem, None)
    count = problem.outcomes.num_instances
    if instance is None and count > 1:
        raise InputError(f"The problem has {count} instances. Pick one, as in problem.instance(0).")
    return problem.instance(checks.whole("instance", instance or 0, 0, count - 1))


@jit
def _linearised(formula: Formula, point: Point, facts: Facts) -> tuple[Array, tuple[Point, Facts]]:
    return formula(point, facts), jax.jacrev(formula, (0, 1))(point, facts)


@jit
def _pull_back(
    structure: Structure, deciding: DecidingActions, here: Instance, slopes: Facts
) -> Instance:
    return jax.vjp(partial(facts_of, structure, deciding), here)[1](slopes)[0]
