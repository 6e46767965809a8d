"""Timings of jcmab beside a Numba yardstick. Run them with scripts/benchmark."""
