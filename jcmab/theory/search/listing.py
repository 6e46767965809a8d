"""Gaps by scoring every action, in chunks."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jcmab.core.errors import InputError
from jcmab.core.programs import jit
from jcmab.core.subclasses import is_current
from jcmab.oracles import Exact, offline
from jcmab.structures.base import Action, Structure, count_actions, signed
from jcmab.theory.search.witnesses import (
    NONE,
    Found,
    Gains,
    Listed,
    Rule,
    Witnesses,
    padded,
)

MAX_ACTIONS = 10**7
"""The most actions that are listed for gaps."""
MAX_WORK = 10**11
"""The most actions times arms."""

_CHUNK_ENTRIES = 2**21


class NoGaps(InputError):
    """The gaps of each arm cannot be found."""


def listing_limit(structure: Structure) -> int:
    """How many actions of `structure` are listed at most."""
    return min(MAX_ACTIONS, MAX_WORK // structure.num_arms)


def check_list_fits_maximise(
    structure: Structure, means: Float[np.ndarray, "rows arms"], best_listed: np.ndarray
) -> None:
    """Refuse an inherited list whose best gains are not those of a subclass's own `maximise`."""
    if not structure.maximise_is_exact or is_current(structure, "list_actions", "maximise"):
        return
    actions = offline.answers(structure, Exact(), means)
    gains = signed(structure, offline.values(structure, actions, means))
    if not np.allclose(gains, best_listed, rtol=1e-5, atol=1e-5 * np.abs(means).max()):
        raise InputError(
            f"The maximise of {type(structure).__name__} finds another optimum than the list of "
            "actions that it inherits, so its gaps are unknown. Define list_actions to match it."
        )


class Listing:
    """The search that looks at each of `actions`."""

    def __init__(self, structure: Structure, actions: Action):
        self.structure, self.actions = structure, actions
        self.count = count_actions(actions)
        # An action that is one number is scored without a row of arms, so all fit in one chunk.
        light = structure.is_additive and all(np.ndim(x) == 1 for x in jax.tree.leaves(actions))
        # A power of two, so that `rewards_of` has no last, odd batch to compile.
        self._chunk = min(padded(self.count), max(1, _CHUNK_ENTRIES // padded(structure.num_arms)))
        self._scoring_chunk = self.count if light else self._chunk

    def __call__(self, means: Float[np.ndarray, " arms"], rule: Rule) -> Found:
        gains = self.gains(means)
        gaps, best = self.gaps(gains, means, rule), gains.argmax()
        bad = np.flatnonzero(gaps)
        bad = bad[np.argsort(gaps[bad])]
        rows: dict[str, Any] = {}
        for end, order in (("min", bad), ("max", bad[::-1])):
            arms, clusters = self._first_holders(order)
            rows |= {f"arm_{end}": arms, f"cluster_{end}": clusters}
            rows[f"delta_{end}"] = order[0] if len(order) else np.int64(NONE)
        used = np.unique(np.concatenate([[best], *map(np.ravel, rows.values())]))
        used = used[used != NONE]
        places = {
            name: np.where(row == NONE, NONE, np.searchsorted(used, row))
            for name, row in rows.items()
        }
        listed = Listed(self.rows(np.resize(used, padded(len(used)))))
        best_arms = next(self.masks(np.array([best])))[1][0]
        return Found(Witnesses(listed, gains[best], np.searchsorted(used, best), places, best_arms))

    def gains(self, means: Float[np.ndarray, " arms"]) -> Float[np.ndarray, " actions"]:
        """The reward, or negated cost, of each action."""
        chunks = self._chunks(np.arange(self.count), self._scoring_chunk)
        rewards = [np.asarray(_rewards(self.structure, actions, means)) for _, actions in chunks]
        gains = signed(self.structure, np.concatenate(rewards)[: self.count])
        if not np.isfinite(gains).all():
            raise InputError("An action's expected reward is not finite. Correct your reward.")
        return gains

    @staticmethod
    def gaps(gains: np.ndarray, means: np.ndarray, rule: Rule) -> Float[np.ndarray, " actions"]:
        """The gap of each bad action, and 0 for the others."""
        gaps = rule.alpha * gains.max() - gains
        return np.where(gaps > rule.slack(gains.max(), means), gaps, 0)

    def masks(self, order: Int[np.ndarray, " some"]) -> Iterator[tuple[Any, Any, Any]]:
        """Chunks of `order`, each with the arms and the clusters of its actions."""
        for rows, actions in self._chunks(order, self._chunk):
            arms, clusters = _masks(self.structure, actions)
            yield rows, np.asarray(arms)[: len(rows)], np.asarray(clusters)[: len(rows)]

    def rows(self, rows: Any) -> Action:
        """Some of the actions."""
        return jax.tree.map(lambda listed: listed[rows], self.actions)

    def near(self, means: np.ndarray, rule: Rule, window: float) -> "Listing":
        """The search among the actions within `window` of deciding a gap, or of being bad."""
        gains = self.gains(means)
        deciding = listed_gains(self(means, rule).witnesses.gains, self.structure, means)
        marks = np.sort(np.append(deciding, rule.alpha * gains.max()))
        close = np.searchsorted(marks, gains - window) < np.searchsorted(marks, gains + window)
        return Listing(self.structure, self.rows(close))

    def _chunks(self, order: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, Action]]:
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            yield rows, self.rows(np.resize(rows, size))

    def _first_holders(self, order: Int[np.ndarray, " bad"]) -> tuple[np.ndarray, np.ndarray]:
        """For each arm and each cluster, the first action of `order` that holds it."""
        structure = self.structure
        firsts = np.full(structure.num_arms, NONE), np.full(structure.num_clusters, NONE)
        for rows, *masks in self.masks(order):
            if not masks[0].any(axis=1).all():
                empty = structure.describe(self.rows(rows[masks[0].any(axis=1).argmin()]))
                raise NoGaps(
                    f"The bad action {empty!r:.60} holds no arm, so no arm can be charged for it. "
                    "Leave such actions out; for Influence, give candidates that have out-edges."
                )
            for first, mask in zip(firsts, masks, strict=True):
                new = (first == NONE) & mask.any(axis=0)
                first[new] = rows[mask[:, new].argmax(axis=0)]
            if (firsts[0][structure.playable_arms] != NONE).all() and (firsts[1] != NONE).all():
                break
        return firsts


@jit
def _rewards(structure: Structure, actions: Action, means: Array) -> Float[Array, " actions"]:
    return structure.rewards_of(actions, means)


@jit
def listed_gains(gains: Gains, structure: Structure, means: Array) -> Float[Array, " actions"]:
    """The gains of some actions, compiled."""
    return gains(structure, means)


@jit
@partial(jax.vmap, in_axes=(None, 0))
def _masks(structure: Structure, action: Action) -> tuple[Bool[Array, " arms"], Array]:
    return structure.arm_mask(action), structure.cluster_mask(action)
