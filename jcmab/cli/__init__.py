"""The `jcmab` command."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

from jcmab.cli.commands import app
from jcmab.core.errors import InputError

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, by default that of `sys.argv`, and return its exit status."""
    if arguments is None:
        # Collecting garbage among the libraries' objects costs a second, at start and at exit.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    try:
        app(arguments, prog_name="jcmab")
    except SystemExit as end:
        return int(end.code or 0)
    except InputError as error:
        return _fail(str(error), 2)
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        return _fail(" ".join([f"{error.strerror or error}{place}.", *_notes(error)]), 1)
    except MemoryError:
        return _fail("Out of memory. Use fewer runs or checkpoints, or --shard.", 1)
    return 0


def _notes(error: BaseException) -> list[str]:
    return getattr(error, "__notes__", [])


def _fail(message: str, status: int) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return status
