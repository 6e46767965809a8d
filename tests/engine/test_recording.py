import jax.numpy as jnp
import pytest

import jcmab as jc
from tests.runner.experiments import top_two


def counting(names, reads=None):
    class Count(jc.Recorder):
        dims = names

        def init(self, task):
            return jnp.float32(0)

        def step(self, task, state, played):
            return state + 1

        def read(self, state):
            return dict.fromkeys(reads or names, state)

    return Count()


@pytest.mark.parametrize(
    "record",
    [
        *(counting({name: ()}) for name in ("regret", "reward", "optimum", "lead", "run", "round")),
        ["pulls", counting({"pulls": ()})],
        [counting({"count": ()}), counting({"count": ()})],
        counting({"count": ("run",)}),
    ],
)
@pytest.mark.parametrize("run", [jc.simulate, jc.rollout])
def test_a_name_in_use_is_refused(record, run):
    with pytest.raises(jc.InputError, match="uses that name"):
        run(top_two(), jc.policies.Uniform(), 3, record=record)


def test_a_reading_that_was_not_declared_is_refused():
    with pytest.raises(jc.InputError, match="`dims` declare"):
        jc.simulate(
            top_two(), jc.policies.Uniform(), 3, record=counting({"n": ()}, ["n", "regret"])
        )
