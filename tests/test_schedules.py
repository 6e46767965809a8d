import math

import numpy as np
import pytest

from jcmab import schedules
from jcmab.core.errors import InputError


@pytest.mark.parametrize(
    ("schedule", "formula"),
    [
        ("standard", lambda t: 3 * math.log(t)),
        ("LnLn", lambda t: 2 * math.log(t) + math.log(math.log(max(t, math.e)))),
        (schedules.Zeta(1.5), lambda t: 2.5 * math.log(t)),
        (schedules.Logarithmic(3, delay=1), lambda t: 3 * math.log(max(t - 1, 1))),
        (lambda t: t**0.5, math.sqrt),
    ],
)
def test_each_schedule_follows_its_formula(schedule, formula):
    rounds = np.array([1, 2, 3, 100, 10**9], np.float32)
    values = schedules.as_schedule(schedule)(rounds)
    np.testing.assert_allclose(values, [formula(t) for t in rounds], rtol=1e-6)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ("standrad", "Did you mean 'standard'"),
        ("zeta", r"Zeta\(c\)"),
        (schedules.Standard, "schedule must be"),
        (3, "schedule must be"),
        (lambda t: 3 * math.log(t), "jax.numpy"),
        (lambda t: 3 * np.log(t), "jax.numpy"),
    ],
)
def test_a_bad_schedule_is_refused(schedule, message):
    with pytest.raises(InputError, match=message):
        schedules.as_schedule(schedule)


def test_zeta_needs_c_above_one():
    with pytest.raises(InputError, match=r"c is 1,.*above 1"):
        schedules.Zeta(1)
