import equinox as eqx
import jax
import numpy as np
import pytest

from jcmab.core.errors import InputError
from jcmab.core.parts import Part, Static
from jcmab.core.precision import single_precision


class Example(Part):
    scale: float
    count: int = 3
    name: str = eqx.field(static=True, default="a")


def test_arguments_build_the_part_again():
    assert Example(**Example(2.0, name="b").arguments()) == Example(2.0, 3, "b")


def test_numbers_of_any_type_compile_alike():
    traces = []

    @jax.jit
    def traced(part):
        traces.append(part)
        return part.scale / 4

    for scale in (1, 2.0, np.float64(3), np.int64(4), np.float32(5), np.uint8(6)):
        assert traced(single_precision(Example(scale))) == scale / 4
    assert len(traces) == 1
    assert (traces[0].scale.dtype, traces[0].count.dtype) == (np.float32, np.int32)


def test_a_field_that_is_not_numeric_is_refused_with_the_remedy():
    with pytest.raises(InputError, match=r"scale of Example.*static=True"):
        single_precision(Example("wide"))


def test_an_integer_that_32_bits_cannot_hold_is_refused():
    with pytest.raises(InputError, match="count of Example"):
        single_precision(Example(1.0, 10**10))


def test_static_data_compares_by_content():
    first, same, other = (Static(np.array([1, last])) for last in (2, 2, 3))
    assert len({first, same, other}) == 2
    assert first == same != other
