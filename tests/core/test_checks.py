from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jcmab.core import checks
from jcmab.core.errors import InputError


@pytest.mark.parametrize("value", [7, 7.0, np.int8(7), np.float32(7), np.array(7), np.uint64(7)])
def test_whole_numbers_of_any_type_become_ints(value):
    assert type(checks.whole("k", value)) is int
    assert checks.whole("k", value) == 7


@pytest.mark.parametrize(
    "value", [0, -1, 2**31, 1e300, 2.5, np.nan, np.inf, True, np.True_, "7", None, [7], 7j]
)
def test_other_values_are_refused_by_name(value):
    with pytest.raises(InputError, match="horizon"):
        checks.whole("horizon", value)


def test_numbers_are_float64_copies():
    given = np.array([0.1, 0.2])
    kept = checks.numbers("means", given)
    given[0] = 9
    assert kept.tolist() == [0.1, 0.2]
    for value in ([1, 0], [Fraction(1), 0], jnp.array([1.0, 0.0]), range(1, -1, -1)):
        array = checks.numbers("means", value, 0, 1)
        assert (array.dtype, array.tolist()) == (np.float64, [1, 0])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([[0.1, 0.2], [0.3, np.nan]], r"means\[1, 1\] is NaN"),
        ([0.5, 1 + 1e-9], r"means\[1\] is 1.000000001"),
        ([-np.inf], "-inf"),
        ([10**400], "means"),
        ([[0.1], [0.1, 0.2]], "different lengths"),
        (["0.5"], "numeric"),
        ([None], "numeric"),
        ([0.5j], "numeric"),
        ({"a": 0.5}, "numeric"),
    ],
)
def test_bad_numbers_are_refused_with_their_place(value, message):
    with pytest.raises(InputError, match=message):
        checks.numbers("means", value, 0, 1)


def test_ends_count_unless_strict_and_float32_must_hold_the_number():
    assert checks.number("c", 1, low=1) == 1
    for value, keywords in [(1, {"low": 1, "strict": True}), (1e39, {}), ([1, 2], {})]:
        with pytest.raises(InputError, match=r"^c "):
            checks.number("c", value, **keywords)


def test_tracers_pass_through():
    assert jax.grad(lambda x: checks.numbers("means", [x, 3 * x], 0, 1).sum())(5.0) == 4


def test_flags_choices_and_indices():
    assert checks.flag("minimize", np.True_) is True
    assert checks.indices("arms", (2, 0), 3).tolist() == [2, 0]
    with pytest.raises(InputError, match="true or false"):
        checks.flag("minimize", "false")
    with pytest.raises(InputError, match="Did you mean 'arms'"):
        checks.choice("start", "Arm", ["arms", "clusters"])
    for value in ([], [1, 1], [3], [-1], [0.5], "01", 1):
        with pytest.raises(InputError, match="arms"):
            checks.indices("arms", value, 3)
