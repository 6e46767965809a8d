"""The bounds that hold for a problem and a policy."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import jax
import numpy as np

from jcmab.core import checks
from jcmab.core.checks import is_traced
from jcmab.core.errors import InputError, unknown_name
from jcmab.core.precision import float64
from jcmab.core.programs import entry_point, jit
from jcmab.policies import Policy
from jcmab.problem import Problem
from jcmab.theory.bound_query import BoundQuery, FormulaConstants, Inputs
from jcmab.theory.deciding_actions import Facts, stacked_facts
from jcmab.theory.known_bounds import BOUNDS, Terms
from jcmab.theory.precision import in_float64
from jcmab.theory.thresholds import Smoothness


class NoSuchBound(InputError, KeyError):
    """A bound that is unknown, or that was left out."""

    __str__ = InputError.__str__


class Bounds(Mapping[str, Any]):
    """The value of each bound that holds, by name, with shape (*instances, *horizons).

    Attributes:
        omitted: Why each other bound was left out.
        variables: The variable of a result whose mean each bound is about.
        notes: What to know about a bound, such as that it rests on a safe bound for the gaps.
    """

    def __init__(
        self,
        value_of: Callable[[str], Any],
        omitted: dict[str, str],
        variables: dict[str, str],
        notes: dict[str, str],
    ):
        self._value_of = value_of
        self.omitted, self.variables, self.notes = omitted, variables, notes

    def __getitem__(self, name: str) -> Any:
        if name in self.omitted:
            raise left_out(name, self.omitted[name])
        if name not in self.variables:
            raise NoSuchBound(str(unknown_name("bound", name, self.variables)))
        return self._value_of(name)

    def __contains__(self, name: object) -> bool:
        return name in self.variables

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)

    def __repr__(self) -> str:
        def shown(value: Any) -> str:
            if is_traced(value):
                return repr(value)
            return np.array2string(value, threshold=6, formatter={"float": "{:.6g}".format})

        lines = [f"{name:<20} {shown(value)}" for name, value in self.items()]
        return "\n".join([*lines, f"({len(self.omitted)} left out; see .omitted)"])


@entry_point
def bounds(
    problem: Problem,
    horizon: Any,
    policy: Policy | None = None,
    *,
    alpha: float | None = None,
    smoothness: Smoothness | None = None,
) -> Bounds:
    """The regret bounds whose assumptions hold, in float64.

    With several instances, a bound is offered if it holds for all. `jax.grad` works on a function
    that builds the problem or policy and calls this; at a tie it warns with `TieWarning`.

    Args:
        problem: One instance or several.
        horizon: A number of rounds, or an array of them.
        policy: By default `CUCB()`. Its schedule, start and range of outcomes are read.
        alpha: A guarantee to assume in place of the oracle's.
        smoothness: An f to assume in place of the structure's: `Power(gamma, omega)`, or any
            increasing function.
    """
    query = BoundQuery(problem, horizon, policy, alpha, smoothness)
    with float64():
        reasons = {name: bound.why_not(query) for name, bound in BOUNDS.items()}
        omitted = {name: reason for name, reason in reasons.items() if reason}
        names = tuple(name for name in BOUNDS if name not in omitted)
        if not names:
            return Bounds(dict[str, Any]().__getitem__, omitted, {}, {})
        finder, deciding, inexact = query.searched
        if is_traced((query.inputs.structure, query.inputs.means)):
            finder.warn_of_ties(deciding, query.rows)

    def values(names: tuple[str, ...], inputs: Inputs) -> dict[str, Any]:
        facts = stacked_facts(inputs.structure, deciding, inputs.instances)
        shape = (*inputs.means.shape[:-1], *inputs.horizon.shape)
        found = _evaluate(names, query.setting(inputs), facts, inputs.horizon.reshape(-1))
        return {name: value.reshape(shape) for name, value in found.items()}

    def alone(name: str) -> Any:
        return in_float64(partial(values, (name,)), query.inputs)[name]

    # Under `grad`, only the bounds that are read get differentiated.
    traced = is_traced(query.inputs)
    value_of = alone if traced else in_float64(partial(values, names), query.inputs).get
    assumed = None
    if query.alpha != query.problem.oracle.alpha:
        assumed = f"It assumes alpha = {query.alpha:g}, which is not the oracle's."
    notes = {name: " ".join(filter(None, (BOUNDS[name].note, inexact, assumed))) for name in names}
    return Bounds(
        value_of,
        omitted,
        dict.fromkeys(names, "regret" if query.alpha == query.beta == 1 else "approx_regret"),
        {name: note for name, note in notes.items() if note},
    )


def query_for(
    name: str,
    problem: Problem,
    horizon: float,
    policy: Policy | None,
    alpha: float | None = None,
    smoothness: Smoothness | None = None,
) -> BoundQuery:
    """The query for one horizon, if the bound `name` holds for it. Call it in `float64`."""
    bound = BOUNDS[checks.choice("bound", name, list(BOUNDS))]
    query = BoundQuery(problem, checks.number("horizon", horizon, low=2), policy, alpha, smoothness)
    if reason := bound.why_not(query):
        raise left_out(name, reason)
    return query


def left_out(name: str, reason: str) -> NoSuchBound:
    """The error for a bound whose assumptions fail."""
    return NoSuchBound(f"The bound {name!r} is left out: {reason.rstrip('.')}.")


@partial(jit, static_argnums=0)
def _evaluate(
    names: tuple[str, ...], setting: FormulaConstants, facts: Facts, horizons: Any
) -> dict[str, Any]:
    def one(facts: Facts, n: Any) -> dict[str, Any]:
        c = setting.c(facts.get("delta_min")) if {"zeta", "epsilon_greedy"} & {*names} else None
        terms = Terms(setting, facts, n, c)
        return {name: BOUNDS[name].choose(BOUNDS[name].cases(terms)) for name in names}

    over_horizons = jax.vmap(one, (None, 0))
    return jax.vmap(over_horizons, (0, None))(facts, horizons)
