"""The k best of many lists of scores, in float64 on the host."""

import numpy as np
from jaxtyping import Float, Int


def best_items(scores: Float[np.ndarray, "rows items"], k: int) -> Int[np.ndarray, "rows k"]:
    """The k best items of each row, best first."""
    items = np.argpartition(-scores, k - 1, axis=1)[:, :k]
    order = np.argsort(-np.take_along_axis(scores, items, axis=1), axis=1)
    return np.take_along_axis(items, order, axis=1).astype(np.int32)
