import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab import theory
from jcmab.oracles import Exhaustive, Unreliable
from jcmab.outcomes import Bernoulli
from jcmab.policies import CUCB
from jcmab.structures import Cascade, Explicit, Subset

CLUSTERS = [[0, 1], [1, 2], [2], [3]]
OVERLAPPING = Explicit([[0, 1], [1, 2], [2, 3], [3]], clusters=CLUSTERS)
MEANS = [[0.95, 0.9, 0.2, 0.05], [0.1, 0.3, 0.9, 0.8]]
HORIZON, RUNS = 3000, 8


def problem_with(beta):
    return jc.Problem(OVERLAPPING, Bernoulli(MEANS), Unreliable(Exhaustive(), beta))


def audited(problem, policy, audit=None, **options):
    result = jc.rollout(problem, policy, HORIZON, RUNS, record=audit or theory.Audit(), **options)
    checked = theory.check_audit(result, problem, policy)
    return result, {name for name, held in checked.items() if not held.all()}


def both(*names):
    return {f"{part}_{name}" for part in ("arm", "cluster") for name in names}


@pytest.mark.parametrize("start", ["optimistic", "arms", "clusters"])
def test_invariants_hold_on_every_run(start):
    for beta in (1.0, 0.8):
        result, broken = audited(problem_with(beta), CUCB(start=start))
        assert not broken
        last = {name: np.asarray(x)[:, :, -1] for name, x in result.items() if x.ndim > 2}
        assert last["oracle_failures"].mean() == pytest.approx((1 - beta) * HORIZON, rel=0.05)
        assert last["arm_sufficient_rounds"].any() == (beta < 1)
        for part in ("arm", "cluster"):
            shares = last[f"{part}_initial_regret"] + last[f"{part}_sufficient_regret"]
            shares += last[f"{part}_under_sampled_regret"].sum(-1)
            np.testing.assert_allclose(shares, last["positive_regret"], rtol=1e-5)
            claimed = theory.formulas.sufficiently_sampled_rounds(4, HORIZON, beta)
            assert last[f"{part}_sufficient_rounds"].mean() <= claimed


def test_audit_equals_a_plain_replay():
    """With a timid schedule, a declared range and costs, so that every kind of round occurs."""
    means, horizon, scale, width = np.array([0.2, 0.3, 0.6, 0.9]), 300, 0.02, 2
    problem = jc.Problem(Subset(4, 2, minimize=True), Bernoulli(means))
    policy = CUCB(schedule=jc.schedules.Logarithmic(scale), outcome_range=(-1, 1))
    result = jc.simulate(
        problem, policy, horizon, 6, record=[theory.Audit(), "played", Outcomes()], resume=False
    )
    assert all(held.all() for held in theory.check_audit(result, problem, policy).values())
    for run in range(6):
        own = result.isel(policy=0, instance=0, run=run)
        counters, counts, sums, unnice, sufficient = np.zeros(4), np.zeros(4), np.zeros(4), 0, 0
        for t, (played, seen) in enumerate(
            zip(own["played"].values, own["seen"].values, strict=True), 1
        ):
            radius = width * np.sqrt(scale * np.log(t) / 2 / np.maximum(counts, 1))
            unnice += (np.abs(sums / np.maximum(counts, 1) - means) >= radius)[counts > 0].any()
            if (gap := means[played].sum() - 0.5) > 1e-9:
                arm = np.where(played, counters, np.inf).argmin()
                sufficient += counters[arm] > 2 * scale * np.log(horizon) * (2 * width / gap) ** 2
                counters[arm] += 1
            counts, sums = counts + played, sums + seen
        last = own.isel(round=-1)
        assert last["arm_counters"].values.tolist() == counters.tolist()
        assert [last["unnice_rounds"], last["arm_sufficient_rounds"]] == [unnice, sufficient]
    assert result["arm_sufficient_rounds"].any() and result["unnice_rounds"].any()


class Outcomes(jc.Recorder):
    dims = {"seen": ("arm",)}  # noqa: RUF012

    def init(self, task):
        return jnp.zeros(task.num_arms, bool)

    def step(self, task, state, played):
        return played.feedback.values


class TooCurious(CUCB):
    def index(self, task, tally, key, t):
        return tally.means + 6 * self.radius(tally, t)


def test_a_broken_cucb_fails_the_fourth():
    assert audited(problem_with(1.0), TooCurious())[1] == both("sufficient_rounds_explained")


class Miscounting(theory.Audit):
    """Fault 0 charges the first arm, played or not; 1 charges all played; 2 forgets counters."""

    fault: int

    def __init__(self, fault):
        self.smoothness, self.fault = None, fault

    def charged(self, counters, held):
        first = jnp.arange(len(held)) == 0
        return jnp.stack([first, held, super().charged(counters, held)])[self.fault]

    def step(self, task, state, played):
        state = super().step(task, state, played)
        capped = {
            part: own._replace(
                counters=jnp.minimum(own.counters, jnp.where(self.fault == 2, 1, 10**6))
            )
            for part, own in state.accounts.items()
        }
        return eqx.tree_at(lambda state: state.accounts, state, capped)


@pytest.mark.parametrize(
    ("fault", "name"),
    [(0, "counters_within_samples"), (1, "counters_add_up"), (2, "under_sampled_within_sums")],
)
def test_broken_counters_fail_the_others(fault, name):
    beta = 0.5 if fault == 2 else 1.0
    assert both(name) <= audited(problem_with(beta), CUCB(), Miscounting(fault))[1]


@pytest.mark.parametrize(
    ("structure", "policy", "reason"),
    [
        (Cascade(4, 2), CUCB(), "cascade feedback"),
        (Subset(4, 2), jc.policies.EpsilonGreedy(1), "about CUCB"),
        (Explicit([[0, 1], [2, 3]], reward=lambda mask, x: x @ mask), CUCB(), "smoothness"),
    ],
)
def test_what_the_proof_does_not_cover_is_refused(structure, policy, reason):
    with pytest.raises(jc.InputError, match=reason):
        jc.rollout(jc.Problem(structure, Bernoulli(MEANS)), policy, 10, record=theory.Audit())
