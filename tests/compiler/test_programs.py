"""Whole programs against XLA: random ones, and the corners of loops and branches."""

import os
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jcmab.compiler.emit import Target, emit
from tests.compiler.against_xla import RUNS, assert_as_xla, kernel_of, numbers

PROGRAMS = int(os.environ.get("JCMAB_RANDOM_PROGRAMS", 9))


def random_steps(seed, pool, depth):
    """New arrays like those of `pool`, of which some are shared by all runs, and some constant."""
    rng, pool = random.Random(seed), list(pool)
    count, size = len(pool), len(pool[0])
    for _ in range(4):
        a, b, c = (rng.choice(pool) for _ in range(3))
        inner, carry = rng.random(), tuple(rng.choice(pool) for _ in range(3))

        def body(carry, extra=a, inner=inner):
            return tuple(random_steps(inner, [extra, *carry], depth - 1)[:3])

        at = b % (size + 4) - 2
        match rng.randrange(13 if depth else 8):
            case 0:
                pool += [a * b + c, jnp.where(a < b, c, a >> 3)]
            case 1:
                mixed = (a ^ a >> 7) * 31 + (b ^ b << 3) * 17 + c // (b | 1)
                pool += [mixed + 1, mixed - mixed.max()]
            case 2:
                pool += [a[at], a.at[b].get(mode="fill", fill_value=7)]
            case 3:
                pool += [a.at[at].add(c), a.at[at[0]].set(c[1])]
            case 4:
                pool += [lax.dynamic_update_slice(a, c[:2], at[:1])]
            case 5:
                pool += [jnp.roll(a, 1) - b[::-1], jnp.cumsum(c)]
            case 6:
                pool += [jnp.arange(size) * 3, jnp.full(size, a.sum())]
            case 7:
                pool += [a.at[a].max(a)]
            case 8 | 9:
                pool += lax.fori_loop(0, b[0] % 4, lambda i, x, a=a: body(x, a + i), carry)
            case 10:
                items = jnp.resize(b, rng.choice([3, 40]))
                last, stacked = lax.scan(
                    lambda x, y, a=a: (body(x, a + y), x[0]), carry, items, reverse=inner < 0.5
                )
                pool += [*last, stacked[c[0] % 3]]
            case 11:
                pool += lax.cond(b[0] % 2 == 0, body, lambda x: x[::-1], carry)
            case 12:
                other = lambda x, inner=inner: body(x, x[0], inner / 2)  # noqa: E731
                pool += lax.switch(b[1] % 5 - 1, [body, lambda x: x, other], carry)
    return [rng.choice(pool[count:] if rng.random() < 0.7 else pool) for _ in range(3)] + pool[
        count:
    ]


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_random_programs(seed):
    size = (3, 7, 12)[seed % 3]
    shared, own = numbers(seed, "int32", 2, size), numbers(seed + 1, "int32", RUNS, 2, size)

    def function(shared, own):
        return random_steps(seed, [*shared, *own], depth=2)

    assert_as_xla(function, shared, own, lanes=(1, (4, 8, 16)[seed // 3 % 3]))


def test_a_loop_is_not_entered_by_runs_for_which_it_would_never_end():
    def count_down(x):
        return lax.while_loop(lambda c: c[0] != 0, lambda c: (c[0] - 1, c[1] + 2), (x, 0))[1]

    def function(never, x):
        skipped = lax.fori_loop(0, never.astype(int), lambda _, total: total + count_down(x), 0)
        unwanted = lax.cond(x > 99, lambda: count_down(never - 0.5), lambda: 0)
        return lax.cond(x >= 0, count_down, lambda _: -1, x), skipped, unwanted

    never, x = np.float32(0), np.arange(-5, 6, dtype=np.float32)
    counted, *others = kernel_of(function, never, x)(never, x)
    np.testing.assert_array_equal(counted, np.where(x >= 0, 2 * x, -1))
    assert not np.any(others)


def test_carries_may_swap_and_be_read_after_their_update():
    def function(trips, x):
        def body(i, carry):
            a, b, c, d, e = carry
            updated = c.at[a % 16].add(b)
            return b, a, updated, d.at[e].add(c) + updated[::-1], e.at[d % 12].set(i)

        return lax.fori_loop(0, trips, body, (x, x + 1, x + 2, x % 12, x % 7))

    assert_as_xla(function, np.int32(5), numbers(0, "int32", RUNS, 12))


def test_a_ring_is_written_and_read_without_a_copy():
    def function(trips, x):
        def body(i, carry):
            ring = carry[0].at[i % 100].set(carry[1] * 3 + i)
            return ring, ring[(i + 1) % 100] + ring[i % 100]

        return lax.fori_loop(0, trips, body, (x, x[0]))

    own = numbers(0, "int32", RUNS, 100)
    assert_as_xla(function, np.int32(250), own)
    # The argument and the loop's carry, and no third table of that size.
    scratch = emit(kernel_of(function, np.int32(0), own)._code.program, Target(16, 1, 1))[2]
    assert scratch < 3 * 100 * 16 * 4


@pytest.mark.parametrize("rows", [2, 9])
def test_a_loop_under_vmap_ends_row_by_row(rows):
    def steps(x):
        step = lambda c: (c[0] // 3, c[1] + c[0])  # noqa: E731
        return lax.while_loop(lambda c: c[0] > 0, step, (x, jnp.arange(3)))

    assert_as_xla(lambda _, x: jax.vmap(steps)(x), (), numbers(0, "int32", RUNS, rows))


def test_long_and_empty_scans():
    def function(stops, x):
        step = lambda total, stop: (total * 3 + stop, (total, total[0] > 0, total[:0]))  # noqa: E731
        return lax.scan(step, x, stops), lax.scan(step, x, stops[:0])

    assert_as_xla(function, np.arange(3000, dtype=np.int32), numbers(0, "int32", 5, 9))
