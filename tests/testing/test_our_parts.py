import jax
import pytest

import jcmab as jc
from jcmab.core.precision import single_precision
from jcmab.engine.rollout import prepared
from tests.testing import catalogue
from tests.testing.catalogue import ORACLES, OUTCOMES, PAIRS, POLICIES, STRUCTURES, problem_on


def test_the_catalogue_holds_everything_that_is_exported():
    for package, base, cases in [
        (jc.structures, jc.structures.Structure, STRUCTURES.values()),
        (jc.policies, jc.policies.Policy, [POLICIES[name] for _, name in PAIRS]),
        (jc.oracles, jc.oracles.Oracle, [oracle for oracle, _ in ORACLES]),
        (jc.outcomes, jc.outcomes.Outcomes, OUTCOMES),
    ]:
        assert catalogue.exported(package, base) == set(map(type, cases))


@pytest.mark.parametrize("name", STRUCTURES)
def test_every_structure_passes(name):
    jc.testing.check_structure(STRUCTURES[name])


@pytest.mark.parametrize(("oracle", "name"), ORACLES, ids=lambda x: x if type(x) is str else "")
def test_every_oracle_passes(oracle, name):
    jc.testing.check_oracle(oracle, STRUCTURES[name])


@pytest.mark.parametrize("outcomes", OUTCOMES, ids=lambda outcomes: type(outcomes).__name__)
def test_all_outcomes_pass(outcomes):
    jc.testing.check_outcomes(outcomes)


@pytest.mark.parametrize(("structure", "policy"), PAIRS[: len(POLICIES)])
def test_every_policy_passes(structure, policy):
    jc.testing.check_policy(POLICIES[policy], problem_on(structure))


def test_every_policy_fits_every_structure_or_is_refused_with_a_reason():
    def one_round(problem, policy, key, t):
        task = policy.task(problem, 100)
        first = policy.init(task)
        state, action = policy.select(task, first, key, t)
        feedback = task.structure.feedback(
            action, lambda a: problem.outcomes.sample_arms(key, t, a)
        )
        return first, policy.update(task, state, key, t, task.scaled(feedback))

    refused = set()
    for structure in STRUCTURES:
        for name, policy in POLICIES.items():
            problem = problem_on(structure)
            try:
                parts = single_precision((problem, prepared(problem, policy, (), 100)))
            except jc.InputError as reason:
                assert type(problem.structure).__name__ in str(reason)
                refused.add((name, structure))
                continue
            states = jax.eval_shape(one_round, *parts, jax.random.key(0), 1)
            first, second = ([(x.shape, x.dtype) for x in jax.tree.leaves(s)] for s in states)
            assert first == second, (name, structure)
    not_additive = [name for name, structure in STRUCTURES.items() if not structure.is_additive]
    assert refused == {("ESCB2", name) for name in not_additive} | {
        ("CUCB", "Path with cycles"),
        ("EpsilonGreedy", "Path with cycles"),
    }
