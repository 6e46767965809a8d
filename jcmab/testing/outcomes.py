"""The check of outcomes."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab.core import checks
from jcmab.core.programs import entry_point
from jcmab.outcomes import Outcomes
from jcmab.testing.harness import require, require_kind, run_purely

_DRAWS = 8192
_SPANS = 4
_STANDARD_ERRORS = 6
_CORRELATED_ARMS = 256


@entry_point
def check_outcomes(outcomes: Outcomes, *, horizon: int = 1000, seed: int = 0) -> None:
    """Draw 8,192 rounds, and raise `CheckFailed` unless the outcomes keep their promises.

    `sample` must compile, be pure and agree with `sample_arms`. Draws must keep to `support`,
    `binary` and `independent`, and average to `means_at` within six standard errors. `changes_at`
    must announce each change of the means.

    Args:
        outcomes: The outcomes. Of several instances, the first and the last are checked.
        horizon: The draws are spread evenly over this many rounds.
        seed: The seed of the draws.
    """
    require_kind(outcomes, Outcomes)
    require(
        np.ndim(outcomes.means) in (1, 2) and hasattr(outcomes.means, "shape"),
        outcomes,
        "needs `means` as an array of shape (arms,) or (instances, arms).",
    )
    rounds = 1 + np.arange(_DRAWS) * checks.whole("horizon", horizon) // _DRAWS
    for index in sorted({0, outcomes.num_instances - 1}):
        one = outcomes.instance(index)
        seen = run_purely(outcomes, _draw, one, _DRAWS, seed, rounds)
        _check_values(outcomes, seen)
        _check_changes(one, seen, rounds)
        _check_moments(outcomes, seen["values"].astype(float), seen["means"])


def _draw(outcomes: Outcomes, key: PRNGKeyArray, t: Int[Array, ""]) -> dict[str, Any]:
    values, arms = outcomes.sample(key, t), outcomes.num_arms
    require(
        jnp.shape(values) == (arms,),
        outcomes,
        f"draws the shape {jnp.shape(values)} for one instance, not ({arms},). An array that "
        "differs between instances must be declared with jc.outcomes.per_instance().",
    )
    return {
        "values": values,
        "some": outcomes.sample_arms(key, t, jnp.arange(arms)[::-2]),
        "means": outcomes.means_at(t),
        "earlier": outcomes.means_at(jnp.maximum(t - 1, 1)),
        "changes": outcomes.changes_at(t),
    }


def _check_values(outcomes: Outcomes, seen: dict) -> None:
    values, (low, high) = seen["values"], np.array(outcomes.support, np.float32)
    require(np.isfinite(values), outcomes, "draws NaN or infinity.")
    require(
        not outcomes.binary or values.dtype == bool,
        outcomes,
        f"says binary, but draws {values.dtype}. Return booleans.",
    )
    require(
        (low <= values) & (values <= high),
        outcomes,
        f"has the support ({low:g}, {high:g}), but drew from {values.min():g} to {values.max():g}.",
    )
    require(
        np.isclose(seen["some"], values[:, ::-2], rtol=1e-5, atol=1e-5),
        outcomes,
        "draws other outcomes in sample_arms than in sample, so policies would not face the same "
        "ones. Pass `at=arms` to the samplers of jc.random.",
    )


def _check_changes(outcomes: Outcomes, seen: dict, rounds: Int[np.ndarray, " draws"]) -> None:
    means = seen["means"]
    require(np.isclose(means[0], outcomes.means), outcomes, "has `means` unlike means_at(1).")
    silent = (means != seen["earlier"]).any(axis=1) & ~seen["changes"]
    problem = f"changes its means in round {rounds[silent.argmax()]}, but changes_at is false."
    require(~silent, outcomes, problem)


def _check_moments(
    outcomes: Outcomes, values: Float[np.ndarray, "draws arms"], means: Float[np.ndarray, "d a"]
) -> None:
    noise, width = values - means, np.diff(outcomes.support)[0]
    width = width if np.isfinite(width) else np.ptp(values, axis=0) + np.abs(means).max(axis=0)
    for span in [np.arange(_DRAWS), *np.split(np.arange(_DRAWS), _SPANS)]:
        count = len(noise[span])
        # As in Bernstein's inequality, the second term allows for outcomes too rare to be seen.
        slack = _STANDARD_ERRORS * (noise[span].std(axis=0) / count**0.5 + 3 * width / count)
        excess = np.abs(noise[span].mean(axis=0)) - slack
        arm = excess.argmax()
        require(
            excess <= 0,
            outcomes,
            f"gives arm {arm} the mean {means[span, arm].mean():.4g}, but its draws average "
            f"{values[span, arm].mean():.4g}.",
        )
    if outcomes.independent:
        noise = noise[:, :_CORRELATED_ARMS]
        # Rounding alone moves the arms that have no noise.
        noise = np.where(np.abs(noise) > 1e-5 * np.abs(means).max(), noise, 0)
        noise -= noise.mean(axis=0)
        squares = noise**2
        spread = np.maximum(squares.T @ squares, np.outer(squares.sum(0), squares.mean(0))) ** 0.5
        linked = np.triu(np.abs(noise.T @ noise) > _STANDARD_ERRORS * spread, 1)
        first, second = divmod(linked.argmax(), len(linked))
        require(
            ~linked, outcomes, f"says independent, but arms {first} and {second} are correlated."
        )
