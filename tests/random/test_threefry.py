import numpy as np
import pytest
from jax.extend.random import threefry_2x32

from jcmab.lanes import KeyWords
from jcmab.random.threefry import threefry, to_below, to_normal, to_uniform

EXTREMES = np.array([0, 1, 2, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1], np.uint32)


@pytest.mark.parametrize("key", [(0, 0), (2**32 - 1, 2**32 - 1), (0x13198A2E, 0x03707344)])
def test_threefry_equals_that_of_jax_bit_for_bit(key):
    key = np.array(key, np.uint32)
    counters = np.random.default_rng(0).integers(0, 2**32, (2, 500), np.uint32)
    counters[:, : len(EXTREMES)] = EXTREMES
    wanted = threefry_2x32(key, counters.ravel()).reshape(2, -1)
    np.testing.assert_array_equal(threefry(KeyWords(*key), *counters), wanted)


def test_extreme_words_stay_in_range():
    uniform = np.asarray(to_uniform(EXTREMES))
    assert ((uniform > 0) & (uniform < 1)).all()
    assert np.isfinite(to_normal(EXTREMES)).all()
    for limit in (1, 3, 2**31 - 1):
        assert to_below(EXTREMES, limit).tolist() == [int(w) * limit >> 32 for w in EXTREMES]
