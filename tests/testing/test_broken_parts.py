"""Each part here has one fault, which its check must name."""

import itertools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.structures import Feedback, Power
from jcmab.testing import CheckFailed, check_oracle, check_outcomes, check_policy, check_structure


class Neighbours(jc.structures.Structure):
    """Play two neighbours among five arms. Plain steps keep these tests quick to compile."""

    num_arms = 5
    is_additive = True

    def expected_reward(self, action, means):
        return means[action] + means[action + 1]

    def arm_mask(self, action):
        return (jnp.arange(5) == action) | (jnp.arange(5) == action + 1)

    def random_action(self, key):
        return (jax.random.key_data(key)[0] % 4).astype(jnp.int32)

    def action_with(self, key, arm):
        return jnp.minimum(arm, 3)

    def list_actions(self, limit):
        return np.arange(4)

    @property
    def smoothness(self):
        return Power(2)


class Best(jc.oracles.Oracle):
    alpha, beta = 1.0, 1.0

    def solve(self, structure, state, key, weights):
        first = structure.random_action(key)
        return state, (first + jnp.roll(weights[:-1] + weights[1:], -first).argmax()) % 4


class Coins(jc.outcomes.Outcomes):
    means: np.ndarray = eqx.field(default_factory=lambda: np.linspace(0.1, 0.9, 5))

    support, binary, independent = (0, 1), True, True

    def sample(self, key, t):
        return jc.random.uniform(key, 5) < self.means_at(t)


class Averages(jc.policies.Policy):
    limit: float = 1.0

    def init(self, task):
        return jnp.ones(5), jnp.ones(5)

    def select(self, task, state, key, t):
        return state, task.solve((), key, state[1] / state[0])[1]

    def update(self, task, state, key, t, feedback):
        return state[0] + feedback.observed, state[1] + feedback.values


PROBLEM = jc.Problem(Neighbours(), Coins(), Best())
CALLS = itertools.count()


def broken(base, **members):
    return type("Broken", (base,), members)()


def cases(faults):
    return pytest.mark.parametrize(("message", "members"), faults, ids=[text for text, _ in faults])


def test_the_unbroken_parts_pass():
    check_structure(Neighbours())
    check_oracle(Best(), Neighbours())
    check_outcomes(Coins())
    check_policy(Averages(), PROBLEM)


@jc.lanes.runs_last
def pooled(_, values):
    return values + values.mean()


def counts_every_arm(self, task, state, key, t, feedback):
    return state[0] + 1, state[1] + feedback.values


@cases(
    [
        ("is not pure", {"select": lambda s, task, x, k, t: (x, (t * np.int32(next(CALLS))) % 4)}),
        ("from select", {"select": lambda s, task, x, k, t: t % 4}),
        ("state in select", {"select": lambda s, task, x, k, t: (x[:1], t % 4)}),
        ("state in update", {"update": lambda s, task, x, k, t, seen: (x[0], seen.values)}),
        ("malformed action", {"select": lambda s, task, x, k, t: (x, jnp.ones(5, bool))}),
        ("action 4, which Neighbours", {"select": lambda s, task, x, k, t: (x, t % 5)}),
        (r"unobserved arms.*state\[0\]", {"update": counts_every_arm}),
        ("outcomes of 0", {"update": counts_every_arm, "updates_unobserved_arms": True}),
        ("cannot be compiled", {"init": lambda s, task: jnp.ones(5) if s.limit > 0 else ()}),
        ("calls back", {"init": lambda s, task: jax.debug.print("start") or (jnp.ones(5),) * 2}),
    ]
)
def test_a_broken_policy_is_caught(message, members):
    with pytest.raises(CheckFailed, match=f"^Broken .*{message}"):
        check_policy(broken(Averages, **members), PROBLEM)


def test_an_index_of_nan_is_caught():
    policy = broken(jc.policies.IndexPolicy, index=lambda s, task, x, k, t: x.sums / x.counts)
    with pytest.raises(CheckFailed, match=r"NaN\. In round 1 on Neighbours"):
        check_policy(policy, PROBLEM)


def test_by_default_counting_played_arms_as_observed_is_caught_on_a_cascade():
    class CountsPlays(jc.policies.Policy):
        def init(self, task):
            return jnp.zeros(task.num_arms), jnp.zeros(3, jnp.int32)

        def select(self, task, state, key, t):
            action = (t + jnp.arange(3, dtype=jnp.int32)) % task.num_arms
            return (state[0], action), action

        def update(self, task, state, key, t, feedback):
            return state[0].at[state[1]].add(1), state[1]

    with pytest.raises(CheckFailed, match=r"unobserved arms.*on Cascade"):
        check_policy(CountsPlays())


def test_a_refusal_is_passed_on_and_a_class_is_no_policy():
    with pytest.raises(jc.InputError, match="variance="):
        check_policy(Averages(), jc.Problem(Neighbours(), jc.outcomes.Gaussian([0] * 5), Best()))
    with pytest.raises(jc.InputError, match="instance"):
        check_policy(Averages)


def first_best(self, structure, state, key, weights):
    return state, (weights[:-1] + weights[1:]).argmax().astype(jnp.int32)


def heaviest_arm(self, structure, state, key, weights):
    return state, jnp.minimum(weights.argmax(), 3).astype(jnp.int32)


@cases(
    [
        ("alpha = 1.5", {"alpha": 1.5}),
        ("from solve", {"solve": lambda s, structure, x, k, w: jnp.int32(0)}),
        ("layout of its state", {"solve": lambda s, structure, x, k, w: (w, jnp.int32(0))}),
        ("does not allow", {"solve": lambda s, structure, x, k, w: (x, jnp.int32(-1))}),
        ("fell short", {"solve": heaviest_arm, "alpha": 0.9, "beta": 0.95}),
        ("tie the same way", {"solve": first_best}),
    ]
)
def test_a_broken_oracle_is_caught(message, members):
    with pytest.raises(CheckFailed, match=f"^Broken .*{message}"):
        check_oracle(broken(Best, **members), Neighbours())


def test_an_honest_guarantee_passes():
    check_oracle(broken(Best, solve=heaviest_arm, alpha=0.5), Neighbours(), random_ties=False)


def test_feasibility_is_checked_without_a_listing():
    repeats = broken(Best, solve=lambda s, structure, x, k, w: (x, jnp.zeros(20, jnp.int32)))
    with pytest.raises(CheckFailed, match="Subset does not allow"):
        check_oracle(repeats, jc.structures.Subset(40, 20))


def peeks(self, action, draw):
    return Feedback.of_mask(
        (jnp.arange(5) == action) | self.arm_mask(action) & (draw(None) > 0.5), draw(None)
    )


@cases(
    [
        ("does not allow", {"action_with": lambda s, key, arm: arm}),
        ("unlike its random one", {"action_with": lambda s, key, arm: arm[None]}),
        ("malformed arm_mask", {"arm_mask": lambda s, action: jnp.ones(5)}),
        ("does not reveal arm", {"action_with": lambda s, key, arm: s.random_action(key)}),
        ("not the union", {"cluster_mask": lambda s, action: jnp.arange(5) == action}),
        ("0 on the others", {"feedback": lambda s, a, draw: Feedback(s.arm_mask(a), draw(None))}),
        (
            "arm_mask leaves out",
            {"feedback": lambda s, a, draw: Feedback(draw(None) >= 0, draw(None))},
        ),
        ("gives away", {"feedback": peeks, "reveals_played_arms": False, "can_target_arms": False}),
        ("hides a played arm", {"feedback": peeks, "can_target_arms": False}),
        ("depends on the mean", {"expected_reward": lambda s, a, means: means[a] + means[0]}),
        ("falls when means rise", {"expected_reward": lambda s, a, means: -means[a]}),
        ("not linear", {"expected_reward": lambda s, a, means: means[a] ** 2}),
        ("rewards_of that disagrees", {"rewards_of": lambda s, actions, means: means[actions]}),
        ("own `allows` refuses", {"allows": lambda s, action: action > 0}),
        ("says equal_totals", {"equal_totals": True, "is_additive": False}),
        ("breaks its smoothness", {"smoothness": property(lambda s: Power(1.9))}),
    ]
)
def test_a_broken_structure_is_caught(message, members):
    with pytest.raises(CheckFailed, match=f"^Broken .*{message}"):
        check_structure(broken(Neighbours, **members))


def flipping(self, t):
    return jnp.where(t > 500, 1 - self.means, self.means)


@cases(
    [
        ("draws the shape", {"sample": lambda s, key, t: s.means[:2] > 0}),
        ("Return booleans", {"sample": lambda s, key, t: s.means}),
        ("support", {"support": (0, 0.5)}),
        ("draws average", {"sample": lambda s, k, t: jc.random.uniform(k, 5) < s.means + 0.04}),
        ("are correlated", {"sample": lambda s, key, t: jc.random.uniform(key) < s.means}),
        ("in sample_arms", {"sample_arms": lambda s, key, t, arms: s.means[arms] > 0.5}),
        (
            "round 501",
            {"means_at": flipping, "stationary": False, "changes_at": lambda s, t: t == 500},
        ),
        ("other runs", {"sample": lambda s, key, t: pooled(None, s.means * t), "binary": False}),
    ]
)
def test_broken_outcomes_are_caught(message, members):
    with pytest.raises(CheckFailed, match=f"^Broken .*{message}"):
        check_outcomes(broken(Coins, **members))
