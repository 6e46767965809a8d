"""What can be known about cuda and tpu without the hardware: the program that they would get."""

import re
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab import lanes
from jcmab.core.platforms import tracing_for
from jcmab.core.precision import single_precision
from jcmab.runner import batch, compiling, planning
from scripts.gpu import dumps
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


def test_hints_for_the_cpu_stay_off_a_gpu():
    hinted = jax.jit(lambda x: lanes.store(lanes.settle(x + 1)))

    def divides(platform):
        with tracing_for(platform):
            return "divide" in hinted.lower(np.ones(3, np.float32)).as_text()

    assert [divides(platform) for platform in ("cpu", "gpu", "cpu")] == [True, False, True]


def test_an_accelerator_compiles_side_by_side_and_fetches_the_same_readings(monkeypatch):
    policies = [jc.policies.Uniform(), jc.policies.CUCB()]
    arguments = problem_on("Subset"), policies, 300, 4
    options = {"backend": "kernel", "tile": 4, "checkpoints": 50, "resume": False}
    expected = jc.simulate(*arguments, **options)

    both_compiling, seen, compiled = threading.Barrier(2), set(), compiling.Program.compiled

    def together(program):
        if program not in seen:
            seen.add(program)
            both_compiling.wait(timeout=60)
        return compiled(program)

    def in_short_stretches(self, advance=batch.Batch.advance):
        self.longest_stretch = 17
        advance(self)

    monkeypatch.setattr(compiling.Program, "compiled", together)
    monkeypatch.setattr(batch.Batch, "advance", in_short_stretches)
    monkeypatch.setattr(batch, "_FETCHED_WHOLE_BYTES", 0)
    monkeypatch.setattr(planning.Hardware, "platform", "gpu")
    monkeypatch.setattr(planning, "usable_cores", lambda: 2)
    assert jc.simulate(*arguments, **options)["regret"].equals(expected["regret"])
    assert len(seen) == 2


LISTING = """
001: kCustomKernel
002: kWhile
condition:
    003: kCustomKernel
  body:
    004: kWhile
condition:
        005: kCustomKernel
      body:
        000: kCommandBuffer
            006: kCopy
            007: kCustomKernel
        008: kWhile
condition:
            009: kCustomKernel
          body:
            010: kCustomKernel
            011: kConditional
              false_branch:
                012: kCopy
"""


def test_kernels_and_waits_are_counted_from_the_listing_of_xla():
    program = dumps.parse(LISTING, trips={2: 200, 8: 3})
    assert dumps.work_of_a_round(program) == (1 + 2 + 3 * 2, 1 + 3)
    assert dumps.work(program) == (1 + 200 * 9, 200 * 4)
    assert not dumps.is_one_graph(program)

    graph = dumps.parse("000: kCommandBuffer" + LISTING.replace("\n", "\n    "), {2: 200, 8: 3})
    assert dumps.is_one_graph(graph)
    assert dumps.work_of_a_round(graph) == (1 + 2 + 3 * 3, 0)
