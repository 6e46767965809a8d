"""An output folder, which belongs to one experiment and has one writer for each of its results."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from jcmab.core.errors import InputError
from jcmab.storage.atomic import write_atomically
from jcmab.storage.locks import locked

RESULT, SUMMARY, FIGURE, CHECKPOINTS = "result.nc", "summary.csv", "regret.png", "checkpoints"
SHARDS = "shard-*-of-*.nc"

_OWNER = "experiment.id"


def result_file(path: Path) -> Path:
    """`path`, or the result in it if it is a folder."""
    if not path.is_dir():
        return path
    if not (path / RESULT).exists() and any(path.glob(SHARDS)):
        raise InputError(f"{path} holds shards. Join them first: jcmab merge {path}")
    return path / RESULT


def default_folder(name: str, fingerprint: str) -> Path:
    """results/NAME, or a folder beside it if that holds other work."""
    plain, own = Path("results", name), Path("results", f"{name}-{fingerprint[:8]}")
    return own if own.exists() or (_owner(plain) != fingerprint and _saved(plain)) else plain


@contextmanager
def claimed(folder: Path, fingerprint: str, name: str) -> Iterator[None]:
    """The sole right to write the result file `name` of this experiment in `folder`."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    _refuse_others_work(folder, fingerprint)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        with _locked(folder / ".lock", seconds=60):
            if _owner(folder) != fingerprint:
                # An experiment that saved nothing and is not running gives the folder up.
                for other in folder.glob(".*.nc.lock"):
                    with _locked(other):
                        pass
                _refuse_others_work(folder, fingerprint)
            held.enter_context(_locked(folder / f".{name}.lock"))
            # Written every time, which shows before any work is done that the folder takes data.
            write_atomically(folder / _OWNER, lambda path: path.write_text(fingerprint + "\n"))
        yield


@contextmanager
def _locked(path: Path, seconds: float = 0) -> Iterator[None]:
    with ExitStack() as held:
        try:
            held.enter_context(locked(path, seconds))
        except TimeoutError:
            raise InputError(
                f"Another jcmab process is writing to {path.parent}. Wait for it, or choose "
                "another folder with --out."
            ) from None
        yield


def _refuse_others_work(folder: Path, fingerprint: str) -> None:
    owner = _owner(folder)
    if owner != fingerprint and (saved := _saved(folder)):
        whose = (
            "the output of a different experiment"
            if owner
            else "a file that jcmab run did not write"
        )
        raise InputError(
            f"{folder} holds {whose} ({saved[0].relative_to(folder)}). Choose another folder with "
            "--out, or remove what is there."
        )


def _owner(folder: Path) -> str | None:
    file = folder / _OWNER
    return file.read_text(errors="replace").strip() if file.is_file() else None


def _saved(folder: Path) -> list[Path]:
    """The files in `folder` that a run would read or replace."""
    patterns = [RESULT, SUMMARY, FIGURE, SHARDS, CHECKPOINTS, f"{CHECKPOINTS}/**/*"]
    found = [path for pattern in patterns for path in folder.glob(pattern)]
    return [path for path in found if path.is_file() and not path.name.startswith(".")]
