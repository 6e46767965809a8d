"""Every bound: its formula, and the assumptions under which it is offered."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from jcmab.theory import assumptions as needs
from jcmab.theory import formulas
from jcmab.theory.bound_query import BoundQuery, FormulaConstants
from jcmab.theory.deciding_actions import Facts
from jcmab.theory.search.listing import NoGaps


class Terms(NamedTuple):
    """What a formula reads, for one instance and one horizon."""

    setting: FormulaConstants
    facts: Facts
    n: Any
    c: Any

    def per(self, part: str) -> tuple[Any, ...]:
        """The first arguments of the formulas that sum over each "arm" or "cluster"."""
        gaps = (self.facts[name] for name in (f"{part}_min", f"{part}_max", "delta_max"))
        return *gaps, self.setting.m, self.n, self.setting.f


class Bound(NamedTuple):
    """A bound, as the least or the greatest of a few smooth cases, and most often just one."""

    cases: Callable[[Terms], Array]
    assumptions: tuple[Callable[[BoundQuery], str | None], ...]
    reads: tuple[str, ...]
    """The facts that it depends on."""
    parameters: tuple[str, ...] = ("n", "gamma", "omega", "alpha")
    """What else it has a derivative in."""
    sign: int = 1
    """1 if it is the least of its cases, and -1 if it is the greatest."""
    note: str | None = None

    @property
    def has_poles(self) -> bool:
        """Whether a gap that opens makes it jump."""
        return self.reads != ("delta_max",)

    def choose(self, cases: Any) -> Any:
        """The bound, given the values of its cases."""
        return self.sign * formulas.least_case(self.sign * cases)

    def why_not(self, query: BoundQuery) -> str | None:
        """The first assumption that `query` fails, or None."""
        try:
            return next(filter(None, (assumed(query) for assumed in self.assumptions)), None)
        except NoGaps as refusal:
            return str(refusal)


def _smallest_gap(terms: Terms) -> Array:
    return formulas.smallest_gap(terms.facts["delta_min"], *terms.per("arm")[2:])


def _general_schedule(terms: Terms) -> Array:
    y, initial, first = terms.setting.schedule, terms.setting.initial, terms.setting.first
    return formulas.general_schedule(*terms.per("arm"), y, initial, first)  # type: ignore[call-arg]


def _gap_free(terms: Terms) -> Array:
    return formulas.gap_free(terms.facts["delta_max"], terms.setting.m, terms.n, terms.setting.f)


def _epsilon_greedy(terms: Terms) -> Array:
    facts, m = terms.facts, terms.setting.m
    gamma = formulas.exploration_constant_cases(facts["delta_min"], m, terms.setting.f, terms.c)
    return formulas.epsilon_greedy(facts["delta_max"], m, terms.n, gamma, terms.c)


def _comb_ucb1(terms: Terms) -> Array:
    setting = terms.setting
    return formulas.comb_ucb1_cases(terms.facts["outside_min"], setting.size, setting.m, terms.n)


def _lower_top_k(terms: Terms) -> Array:
    margins, means, std = (terms.facts[name] for name in ("margin", "means", "std"))
    if std is not None:
        noisy = std > 0
        divergences = jnp.where(noisy, (margins / jnp.where(noisy, std, 1)) ** 2 / 2, 0)
    else:
        pivots = jnp.clip(means + terms.setting.sign * margins, 0, 1)
        divergences = formulas.bernoulli_divergence(means, pivots)
    return formulas.lower_top_k(margins, divergences, terms.n)


_MODEL = (needs.defined_regret, needs.full_feedback, needs.known_smoothness, needs.right_scale)
_CUCB = (needs.cucb, *_MODEL)
_GAPS = (needs.no_negative_rewards, needs.arm_gaps)
_STANDARD = (*_CUCB, needs.standard_schedule, needs.few_initial_rounds)
_EXACT = (needs.defined_regret, needs.exact_oracle)
_KVETON = (needs.cucb, needs.comb_ucb1_policy, *_EXACT, needs.right_scale)
_ARMS, _CLUSTERS = ("arm_min", "arm_max", "delta_max"), ("cluster_min", "cluster_max", "delta_max")
_WITH_C = ("n", "gamma", "omega", "c", "alpha")
_ASYMPTOTIC = "Asymptotic: good policies lie below it at practical horizons."

BOUNDS: dict[str, Bound] = {
    "trivial": Bound(
        lambda terms: formulas.trivial(terms.facts["delta_max"], terms.n),
        (needs.defined_regret, needs.no_negative_rewards),
        ("delta_max",),
        ("n", "alpha"),
    ),
    "gap_dependent": Bound(
        lambda terms: formulas.gap_dependent(*terms.per("arm")), (*_STANDARD, *_GAPS), _ARMS
    ),
    "gap_dependent_loose": Bound(
        lambda terms: formulas.gap_dependent_loose(*terms.per("arm")), (*_STANDARD, *_GAPS), _ARMS
    ),
    "smallest_gap": Bound(_smallest_gap, (*_STANDARD, *_GAPS), ("delta_min", "delta_max")),
    "gap_free": Bound(
        _gap_free, (*_STANDARD, needs.power_smoothness, needs.no_negative_rewards), ("delta_max",)
    ),
    "clustered": Bound(
        lambda terms: formulas.clustered(*terms.per("cluster"), terms.setting.m),  # type: ignore[call-arg]
        (*_STANDARD, *_GAPS),
        _CLUSTERS,
    ),
    "clustered_tight": Bound(
        lambda terms: formulas.clustered(*terms.per("cluster"), terms.setting.clusters),  # type: ignore[call-arg]
        (*_CUCB, needs.standard_schedule, needs.start_by_clusters, *_GAPS),
        _CLUSTERS,
    ),
    "zeta": Bound(
        lambda terms: formulas.zeta(*terms.per("arm"), terms.c),  # type: ignore[call-arg]
        (*_CUCB, needs.zeta_schedule, needs.few_initial_rounds, *_GAPS),
        _ARMS,
        _WITH_C,
    ),
    "lnln": Bound(
        lambda terms: formulas.lnln(*terms.per("arm")),
        (*_CUCB, needs.lnln_schedule, needs.few_initial_rounds, *_GAPS),
        _ARMS,
    ),
    "general_schedule": Bound(
        _general_schedule, (*_CUCB, needs.rising_schedule, *_GAPS), _ARMS, _WITH_C[1:]
    ),
    "epsilon_greedy": Bound(
        _epsilon_greedy,
        (needs.epsilon_greedy, *_MODEL, *_GAPS, needs.some_bad_action, needs.enough_exploration),
        ("delta_min", "delta_max"),
        _WITH_C,
        sign=-1,
    ),
    "comb_ucb1": Bound(
        _comb_ucb1,
        (needs.additive, needs.unweighted, *_KVETON, needs.arm_gaps),
        ("outside_min",),
        ("n",),
    ),
    "cascade_ucb1": Bound(
        lambda terms: formulas.cascade_ucb1(terms.facts["margin"], terms.setting.m, terms.n),
        (needs.cascade, *_KVETON),
        ("margin",),
        ("n",),
        note="As published, it does not charge for the first observation of each arm.",
    ),
    "lower_top_k": Bound(
        _lower_top_k, (needs.top_k, *_EXACT), ("margin",), ("n",), note=_ASYMPTOTIC
    ),
    "lower_gaussian": Bound(
        lambda terms: terms.facts["lower_rate"] * jnp.log(terms.n),
        (needs.gaussian, needs.additive, *_EXACT, needs.allocated),
        ("arm_min",),
        ("n",),
        note=_ASYMPTOTIC,
    ),
}
