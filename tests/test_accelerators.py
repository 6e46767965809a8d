"""What can be known about cuda and tpu without the hardware: the program that they would get."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.core.precision import single_precision
from tests.testing.catalogue import OUTCOMES, PAIRS, POLICIES, problem_on


def hazards(function, *arguments):
    """What `function` holds that is slow or imprecise on an accelerator.

    With 64-bit types on, any number without an explicit type turns into float64 and shows.
    """
    with jax.enable_x64():
        try:
            export = jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])
            text = export(*single_precision(arguments)).mlir_module()
        except (NotImplementedError, ValueError) as error:
            if "callback" not in str(error).lower():
                raise
            return {"host callback"}
    products = re.findall(r"stablehlo\.(?:dot|convolution).*", text)
    in_float64 = set(re.findall(r'= "?(?:stablehlo|chlo)\.(\w+).*f64>', text))
    found = {
        # A Python number, or a choice between two, is a float64 until its conversion.
        "float64": in_float64 - {"constant", "broadcast_in_dim", "select", "convert"},
        "reduced precision": any("HIGHEST" not in product for product in products),
    }
    return {name for name, is_there in found.items() if is_there}


def loop_hazards(problem, policy):
    return hazards(
        lambda problem: jc.rollout(problem, policy, 100, 8, checkpoints=2, backend="xla"), problem
    )


@pytest.mark.parametrize(("structure", "policy"), PAIRS)
def test_every_structure_and_policy_lowers_cleanly(structure, policy):
    assert loop_hazards(problem_on(structure), POLICIES[policy]) == set()


def test_all_outcomes_lower_cleanly():
    def draw(kinds, words, t):
        keys = jax.random.wrap_key_data(words)
        return [jax.vmap(kind.instance(0).sample, (0, None))(keys, t) for kind in kinds]

    assert hazards(draw, OUTCOMES, np.ones((8, 2), np.uint32), 1) == set()


@pytest.mark.parametrize(
    ("hazard", "step"),
    [
        ("host callback", lambda x: jax.pure_callback(np.sqrt, x, x, vmap_method="expand_dims")),
        ("float64", lambda x: x * np.array([0.5, 0.25])),
        ("reduced precision", lambda x: jnp.outer(x, x) @ x),
    ],
)
def test_each_hazard_is_found_inside_the_loop(hazard, step):
    class Hazardous(jc.policies.IndexPolicy):
        def index(self, task, statistics, key, t):
            return step(statistics.means)

    problem = jc.Problem(jc.structures.Explicit([[0], [1]]), jc.outcomes.Bernoulli([0.2, 0.7]))
    assert loop_hazards(problem, Hazardous()) == {hazard}
