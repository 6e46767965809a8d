import itertools

import numpy as np
import pytest

import jcmab as jc
from jcmab.oracles import Exhaustive, Greedy, TopK, Unreliable
from jcmab.outcomes import Bernoulli, Gaussian
from jcmab.structures import Coverage, Explicit, Subset
from tests.reference.cucb import cover

# Greedy takes the wide node 0 first, and so misses the best pair, 1 and 2.
TRAP = [(0, 0), (0, 1), (0, 3), (0, 4), (1, 0), (1, 1), (1, 2), (2, 3), (2, 4), (2, 5)]


def test_each_structure_gets_its_own_oracle():
    for structure, kind in [
        (Subset(10, 2), TopK),
        (Explicit([range(10)]), Exhaustive),
        (Coverage(TRAP, 2), Greedy),
    ]:
        assert type(jc.Problem(structure, Bernoulli(np.full(10, 0.5))).oracle) is kind


def test_the_optimum_is_exact_whatever_the_learners_oracle():
    means = np.full(10, 0.9)
    problem = jc.Problem(Coverage(TRAP, 2), Bernoulli(means), Unreliable(Greedy(), 0))
    best = max(cover(TRAP, pair, means) for pair in itertools.combinations(range(3), 2))
    assert problem.best_action() == ([1, 2], pytest.approx(best, rel=1e-12), True)
    assert problem.score([1, 0]) == pytest.approx(cover(TRAP, [0, 1], means), rel=1e-12)


def test_an_instance_that_is_too_large_to_list_says_that_its_optimum_is_only_the_best_known():
    edges = [(node, node) for node in range(80)]
    best = jc.Problem(Coverage(edges, 20), Bernoulli(np.linspace(0, 1, 80))).best_action()
    assert (best.action, best.is_exact) == (list(range(60, 80)), False)


def test_instances_and_costs_are_scored_in_float64():
    means = [[0.1, 0.2, 0.7], [0.9, -0.3, 0.1]]
    problem = jc.Problem(Subset(3, 2, minimize=True), Gaussian(means))
    assert problem.best_action(1) == ([1, 2], -0.3 + 0.1, True)
    assert problem.score([1, 0]).tolist() == [0.1 + 0.2, 0.9 - 0.3]
    for action in ([0], [0, 0], [0, 3]):
        with pytest.raises(jc.InputError, match="arms"):
            problem.score(action)
    with pytest.raises(jc.InputError, match="instance"):
        problem.best_action(2)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Bernoulli([0.5, 1.2]), r"means\[1\] is 1.2"),
        (lambda: Bernoulli([0.5, np.nan]), r"means\[1\] is NaN"),
        (lambda: Gaussian([np.inf]), r"means\[0\] is inf"),
        (lambda: Gaussian([0, 1], std=-1), "std is -1"),
        (lambda: Gaussian([0, 1], std=[1, 2, 3]), "std has shape"),
        (lambda: Bernoulli(0.5), "means must have shape"),
        (lambda: Bernoulli([]), "means must have shape"),
        (lambda: jc.Problem(Explicit([[0]]), Bernoulli([0.5, 0.5])), "Arm 1 lies in no super arm"),
        (lambda: jc.Problem(Subset(3, 1), Bernoulli([0.5, 0.5])), "3 arms, but means has 2"),
        (lambda: jc.Problem(Subset(2, 1), [0.5, 0.5]), "outcomes must be like"),
        (lambda: jc.Problem(Bernoulli([0.5]), Subset(1, 1)), "structure must be like"),
        (lambda: jc.Problem(Subset(1, 1), Bernoulli([0.5]), TopK), "oracle must be like"),
        (lambda: jc.Problem(Coverage([[0, 0]], 1), Gaussian([2.0])), r"Coverage, means\[0\] is 2"),
    ],
)
def test_parts_that_are_wrong_or_do_not_fit_are_refused_by_name(build, message):
    with pytest.raises(jc.InputError, match=message):
        build()


def test_a_subclass_is_scored_by_its_own_reward_and_may_check_its_numbers():
    class Tenfold(Subset):
        def expected_reward(self, action, means):
            return 10 * super().expected_reward(action, means)

    class Picky(jc.policies.Uniform):
        scale: float = 1.0

        def check(self, structure):
            if self.scale < 0:
                raise jc.InputError("scale must not be negative.")

    means = np.array([0.2, 0.5, 0.9])
    problem = jc.Problem(Tenfold(3, 1), Bernoulli(means))
    curves = jc.rollout(problem, Picky(), 50, record="pulls")
    assert curves["regret"][0, -1] == pytest.approx(10 * curves["pulls"][0] @ (0.9 - means))
    with pytest.raises(jc.InputError, match="scale"):
        jc.rollout(problem, Picky(-1), 50)
    with pytest.raises(jc.InputError, match="as a list"):
        problem.score(2)
