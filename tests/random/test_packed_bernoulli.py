import jax
import numpy as np
import pytest
from scipy import stats

from jcmab.lanes import KeyWords
from jcmab.random.packed_bernoulli import flip_words

# Below 2^-8 every set bit comes from a tie-break; 0.3 and 0.5 + 2^-9 need both stages.
CHANCES = np.array([0, 1, 0.5, 0.3, 0.5 + 2**-9, 2**-8, 1e-3, 2e-5, 1 - 2e-5], np.float32)
WORDS = 2**18
flip = jax.jit(flip_words)


def keys(lanes):
    return KeyWords(np.full(lanes, 7, np.uint32), np.arange(lanes, dtype=np.uint32))


@pytest.fixture(scope="module")
def words():
    return np.asarray(flip(keys(1), CHANCES[:, None], np.arange(WORDS, dtype=np.int32)))[..., 0]


def fits(words, chance):
    return (
        stats.binomtest(int(np.bitwise_count(words).sum()), 32 * len(words), chance).pvalue > 1e-4
    )


def test_bits_have_their_chance_to_more_than_12_digits(words):
    assert all(fits(row, float(chance)) for row, chance in zip(words, CHANCES, strict=True))
    assert not fits(words[7], round(2e-5 * 2**12) / 2**12)
    assert not fits(words[4], 0.5)


def test_the_bits_of_a_word_are_independent(words):
    for row, chance in zip(words[2:7], CHANCES[2:7].astype(float), strict=True):
        wanted = WORDS * stats.binom.pmf(np.arange(33), 32, chance)
        seen = np.bincount(np.bitwise_count(row), minlength=33)
        common = wanted > 20
        assert stats.chisquare(seen[common], wanted[common], sum_check=False).pvalue > 1e-4


def test_coins_words_and_places_are_independent(words):
    assert fits(words[2] & words[3], 0.15)
    assert fits(words[3, ::2] & words[3, 1::2], 0.09)
    for place in (0, 31):
        ones = int((words[6] >> place & 1).sum())
        assert stats.binomtest(ones, WORDS, 1e-3).pvalue > 1e-4


@pytest.mark.parametrize("lanes", [3, 8])
def test_a_word_depends_on_neither_other_words_nor_other_lanes(words, lanes):
    some = flip(keys(lanes), np.tile(CHANCES[:, None], lanes), np.array([900, 5], np.int32))
    np.testing.assert_array_equal(some[..., 0], words[:, [900, 5]])
    assert (some[2, :, 0] != some[2, :, 1]).all()
