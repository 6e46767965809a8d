"""The k best of a list of scores in descending order, with all ties broken at random."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jcmab.algorithms.selection.best import top_k
from jcmab.algorithms.selection.threshold import as_ordered_integers
from jcmab.lanes import KeyWords, fold, per_run, row_numbers, settle, take
from jcmab.random.threefry import word

# Up to this length, comparing every pair is quicker than XLA's sort.
_LONGEST_BY_PAIRS = 128
_ORDER_DRAW = 1


@per_run
def ranked_top_k(
    key: KeyWords, scores: Float[Array, "items lanes"], *, k: int
) -> Int[Array, "k lanes"]:
    """The k best items, best first; uniformly random among the lists that are in order."""
    scores = settle(scores)
    items = top_k.kernel(key, scores, k=k)
    if k == 1:
        return items
    values, slot = as_ordered_integers(take(scores, items)), row_numbers(k)
    luck = settle(word(key, slot, _ORDER_DRAW))
    if k > _LONGEST_BY_PAIRS:
        return lax.sort((values, luck, items), dimension=0, num_keys=3)[2][::-1]
    ahead = slot[:, None] < slot
    for column in (luck, values):
        ahead = jnp.where(column[:, None] == column, ahead, column[:, None] > column)
    place = settle(fold(jnp.add, ahead.astype(jnp.int32)))
    return settle(fold(jnp.add, jnp.where(place[:, None] == slot, items[:, None], 0)))
