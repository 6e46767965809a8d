"""Stopping a run in good order."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stoppable() -> Iterator[None]:
    """Treat SIGTERM like Ctrl-C, on which the engine checkpoints, and say how to go on."""
    received = signal.SIGINT

    def interrupt(number: int, frame: object) -> None:
        nonlocal received
        received = signal.Signals(number)
        raise KeyboardInterrupt

    former = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    except KeyboardInterrupt:
        print("\nStopped. The same command resumes from the last checkpoint.", file=sys.stderr)
        raise SystemExit(128 + received) from None
    finally:
        signal.signal(signal.SIGTERM, former)
