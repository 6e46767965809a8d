"""Fast samplers on ordinary JAX keys. They give other numbers than `jax.random` does."""

from jcmab.random.gamma_beta import beta, gamma
from jcmab.random.samplers import below, bernoulli, bits, fold_in, normal, split, uniform

__all__ = ["below", "bernoulli", "beta", "bits", "fold_in", "gamma", "normal", "split", "uniform"]
