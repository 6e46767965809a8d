import jax
import numpy as np
import pytest

from jcmab.lanes import bitsets


@pytest.mark.parametrize("items", [1, 32, 33, 257, 1100, 5000])
def test_sets_agree_with_boolean_arrays(items):
    rng = np.random.default_rng(items)
    members = rng.random((items, 12)) < np.linspace(0, 1, 12) ** 3
    listed = np.argsort(rng.random(members.shape), axis=0)[:5].astype(np.int32)
    kept = rng.random(listed.shape) < 0.7
    sizes = members.sum(0)
    ranks = (np.array([[0], [0.3], [0.6], [0.9999]]) * sizes).astype(np.int32)

    @jax.jit
    def read(members, listed, kept, ranks):
        words, from_list = bitsets.pack(members), bitsets.from_list(listed, kept, items)
        unpacked = [bitsets.unpack(some, items) for some in (words, from_list)]
        return *unpacked, bitsets.count(words), bitsets.nth(words, ranks)

    unpacked, from_list, count, nth = jax.device_get(read(members, listed, kept, ranks))
    np.testing.assert_array_equal(unpacked, members)
    np.testing.assert_array_equal(count, sizes)
    for lane in range(12):
        assert set(np.flatnonzero(from_list[:, lane])) == set(listed[kept[:, lane], lane])
        if sizes[lane]:
            assert (nth[:, lane] == np.flatnonzero(members[:, lane])[ranks[:, lane]]).all()
