"""File locks that end with their process, on the file systems that have them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock


def supports_locks(folder: Path) -> bool:
    """Whether files can be made and locked in `folder`. NFS without a lock daemon cannot lock.

    `filelock` does not tell: by its version, it reports such a lock as busy for ever, or replaces
    it with one that outlives a killed process.
    """
    try:
        with tempfile.TemporaryFile(dir=folder, prefix=".probe-") as unshared:
            if filelock.has_fcntl:
                import fcntl

                fcntl.flock(unshared.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


@contextmanager
def locked(path: Path, seconds: float = 0) -> Iterator[None]:
    """Hold the lock `path`, or go on without it where locks are not supported.

    Raises:
        TimeoutError: If another thread or process still holds it after `seconds`.
    """
    if supports_locks(path.parent):
        with filelock.FileLock(path, timeout=seconds, thread_local=False):
            yield
    else:
        yield


def may_be_held(path: Path) -> bool:
    """Whether the lock file `path` exists and cannot be shown to be free."""
    if not path.exists():
        return False
    try:
        with locked(path):
            return not supports_locks(path.parent)
    except OSError:
        return True
