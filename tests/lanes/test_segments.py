import jax
import jax.numpy as jnp
import numpy as np

from jcmab.lanes.segments import Segments, grouped, size_order

SIZES = [3, 0, 1, 16, 17, 4, 0, 130, 2, 200, 25]
GROUPS = np.random.default_rng(0).permutation(np.repeat(np.arange(len(SIZES)), SIZES))


def test_groups_of_any_size_are_reduced_over_exactly_their_items():
    values = np.random.default_rng(1).integers(1, 10**6, (len(GROUPS), 3), np.int32)
    segments = Segments(GROUPS, len(SIZES), np.arange(len(GROUPS)))

    @jax.jit
    def reduced(segments, values):
        ways = [(jnp.add, 0), (jnp.minimum, 10**7)]
        return [segments.reduce(*way, lambda items: values[items]) for way in ways]

    sums, least = jax.device_get(reduced(segments, values))
    for row, group in enumerate(size_order(GROUPS, len(SIZES))):
        np.testing.assert_array_equal(sums[row], values[group == GROUPS].sum(0))
        np.testing.assert_array_equal(least[row], values[group == GROUPS].min(0, initial=10**7))


def test_one_huge_group_does_not_pad_the_others():
    groups = np.concatenate([np.zeros(5000, int), np.arange(1, 5000)])
    segments = Segments(groups, 5000, np.arange(len(groups)))
    assert sum(leaf.size for leaf in jax.tree.leaves(segments)) <= 4 * len(groups)


def test_grouped_lists_the_items_of_each_group():
    listed = [items.tolist() for items in grouped(GROUPS, len(SIZES))]
    assert listed == [np.flatnonzero(group == GROUPS).tolist() for group in range(len(SIZES))]
