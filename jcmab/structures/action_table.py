"""Looking an action up among those that a user's structure lists."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, UInt32

from jcmab.core import checks
from jcmab.core.subclasses import last_to_define
from jcmab.core.user_code import is_ours
from jcmab.structures.actions import Action, count_actions
from jcmab.structures.base import Structure

MOST_ACTIONS = 10_000
"""The most actions that a structure is asked to list for a table."""


class ActionTable(eqx.Module):
    """The sorted 32-bit fingerprints of a structure's actions.

    A fingerprint ignores the order of an array's entries, since a list has each set of items in one
    order only. A mask and a padded list of the same arms have the same one.
    """

    fingerprints: UInt32[Array, " actions"]
    padding: int = eqx.field(static=True)

    @classmethod
    def of(cls, structure: Structure) -> "ActionTable | None":
        """The table of a short list from the user's own `list_actions`; else None."""
        if is_ours(last_to_define(structure, "list_actions")) or checks.is_traced(structure):
            return None
        actions = structure.list_actions(MOST_ACTIONS)
        if actions is None or checks.is_traced(actions) or not count_actions(actions):
            return None
        return cls(np.sort(_fingerprints(np, actions, structure.num_arms)), structure.num_arms)  # type: ignore[arg-type]

    def holds(self, action: Action) -> Bool[Array, ""]:
        """Whether `action` is listed. At most one in 400,000 others passes for one that is."""
        stacked = jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], action)
        wanted, known = _fingerprints(jnp, stacked, self.padding)[0], jnp.asarray(self.fingerprints)
        method = "compare_all" if len(known) <= 64 else "scan"
        return known.at[jnp.searchsorted(known, wanted, method=method)].get(mode="clip") == wanted


def _fingerprints(arrays: Any, actions: Action, padding: int) -> UInt32[Array, " actions"]:
    total: Any = np.uint32(0)
    for place, leaf in enumerate(jax.tree.leaves(actions)):
        entries = arrays.asarray(leaf).reshape(len(leaf), -1)
        if entries.dtype == bool:
            entries = arrays.where(entries, np.arange(entries.shape[1], dtype=np.int32), padding)
        elif entries.dtype.kind == "f":
            # Coarsely, as the host and a step may round one number differently.
            entries = arrays.round(entries.astype(np.float32) * 1021).astype(np.int32)
        words = _mixed(_mixed(entries.astype(np.uint32)) + np.uint32(place + 1))
        total = total + (words * (entries != padding)).sum(axis=1, dtype=np.uint32)
    return total


def _mixed(words: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    for odd in (0x9E3779B1, 0x85EBCA77):
        words = (words ^ words >> 15) * np.uint32(odd)
    return words ^ words >> 16
