import itertools
from collections import Counter

import jax
import numpy as np
import pytest
from scipy import stats

from jcmab.algorithms.selection.best import argmax, top_k
from jcmab.algorithms.selection.threshold import as_ordered_integers, kth_largest

HUGE = np.finfo(np.float32).max
AWKWARD = np.array([-np.inf, -HUGE, -1, -1e-30, -0.0, 0.0, 1e-30, 2, 2 + 3e-7, HUGE, np.inf])
SIZES = [(1, 1), (2, 2), (20, 5), (33, 1), (130, 129), (2000, 100)]


def hard_scores(items):
    """Rows that are distinct, tied, awkward, sorted either way, and one float apart."""
    rng = np.random.default_rng(items)
    distinct = rng.normal(size=(8, items))
    rows = [
        distinct,
        np.sort(distinct),
        -np.sort(distinct),
        rng.integers(-1, 2, (8, items)),
        rng.choice(AWKWARD, (24, items)),
        np.repeat(AWKWARD[:, None], items, axis=1),
        1 + rng.integers(0, items, (8, items)) * 2.0**-23,
    ]
    return np.concatenate(rows).astype(np.float32)


def for_each_row(select, scores):
    keys = jax.random.split(jax.random.key(0), len(scores))
    return np.asarray(jax.jit(jax.vmap(select))(keys, np.asarray(scores, np.float32)))


def test_ordered_integers_compare_as_the_floats_do():
    floats = AWKWARD.astype(np.float32)
    integers = np.asarray(as_ordered_integers(floats))
    np.testing.assert_array_equal(integers[:, None] < integers, floats[:, None] < floats)


@pytest.mark.parametrize(("items", "k"), [(5, 1), (13, 4), (700, 300)])
def test_the_threshold_is_the_kth_of_the_sorted_values(items, k):
    values = np.random.default_rng(k).integers(-(2**31), 2**31, (items, 8), np.int32)
    values[:, 0], values[:, 1], values[:, 2] = -(2**31), 2**31 - 1, values[:, 2] % 3
    found = jax.jit(kth_largest, static_argnums=1)(values, k)
    np.testing.assert_array_equal(found, np.sort(values, axis=0)[-k])


@pytest.mark.parametrize(("items", "k"), SIZES)
def test_top_k_never_drops_a_better_item(items, k):
    scores = hard_scores(items)
    chosen = for_each_row(lambda key, row: top_k(key, row, k=k), scores)
    assert (np.diff(np.sort(chosen)) > 0).all()
    assert chosen.min() >= 0
    picked = np.take_along_axis(scores, chosen, axis=1)
    np.testing.assert_array_equal(np.sort(picked), np.sort(scores)[:, -k:])


@pytest.mark.parametrize(("items", "k"), [(9, 4), (600, 40)])
def test_top_k_is_uniform_over_the_best_sets(items, k):
    # One program serves rows that take few of the tied items, and rows that take most.
    places = np.random.default_rng(0).permutation(items)
    tied, cases, runs = places[:5], [1, 2, 3, 4], 1500
    scores = np.full((len(cases), items), -1.0)
    scores[:, tied] = [0.0, -0.0, 0.0, -0.0, 0.0]
    for row, taken in zip(scores, cases, strict=True):
        row[places[5 : 5 + k - taken]] = np.inf
    chosen = for_each_row(lambda key, row: top_k(key, row, k=k), np.tile(scores, (runs, 1)))
    for case, taken in enumerate(cases):
        counts = Counter(frozenset(row) & set(tied) for row in chosen[case :: len(cases)].tolist())
        assert set(counts) == set(map(frozenset, itertools.combinations(tied, taken)))
        assert stats.chisquare(list(counts.values())).pvalue > 1e-4


def test_ties_do_not_depend_on_the_other_runs():
    scores = hard_scores(20)
    select = jax.jit(jax.vmap(lambda key, row: top_k(key, row, k=5)))
    keys, others = jax.random.split(jax.random.key(0), len(scores)), np.zeros_like(scores)
    others[24:32] = scores[24:32]
    np.testing.assert_array_equal(select(keys, scores)[24:32], select(keys, others)[24:32])


@pytest.mark.parametrize("items", [1, 40, 1000])
def test_argmax_finds_a_best_item(items):
    scores = hard_scores(items)
    best = for_each_row(lambda key, row: argmax(key, row), scores)
    np.testing.assert_array_equal(scores[np.arange(len(scores)), best], scores.max(1))


def test_argmax_is_uniform_within_its_tolerance_for_either_sign():
    scores = np.full((2, 70), -9.0)
    scores[:, [0, 31, 69, 5]] = [[3, 3 - 1e-6, 3, 3 - 1e-5], [-3, -3 - 1e-6, -3, -3 - 1e-5]]
    rows = np.tile(scores, (3000, 1))
    best = for_each_row(lambda key, row: argmax(key, row, tolerance=5e-7), rows)
    for sign in range(2):
        counts = Counter(best[sign::2].tolist())
        assert set(counts) == {0, 31, 69}
        assert stats.chisquare(list(counts.values())).pvalue > 1e-4
