"""What a structure knows about its gaps, so that `theory` need not list its actions."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from jcmab.algorithms.gaps.ledger import Exchanges
from jcmab.structures.actions import Action


class GapSearch(NamedTuple):
    """A structure's shortcuts to its gaps. Without any, every action is scored."""

    exchanges: Callable[..., Exchanges] | None = None
    """The gaps of each arm of a sum, from the playable arms' gains and a function for the slack."""
    best_and_worst: Callable[[Float[np.ndarray, " arms"]], Action] | None = None
    """These two actions for given means, stacked."""
    reward_range: tuple[float, float] | None = None
    """The least and the greatest reward that any means allow."""
    caveat: str | None = None
    """Why the shortcut gives safe bounds on gaps, and not the gaps themselves."""
    obstacle: str | None = None
    """Why this instance has no shortcut, such as "With over 4,000 nodes"."""
    model: Literal["top_k", "cascade"] | None = None
    """The published model that the structure is. Each has bounds of its own."""
    k: int | None = None
    """In those models, an action is any k arms."""
