"""Outputs that appear whole or not at all, and that never replace a user's own files."""

import errno
import json
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from weakjets.aliases import PathLike
from weakjets.errors import WeakjetsError

# In an output directory, the kind of the output and the files that belong to it.
FILE_INDEX = ".weakjets-files.json"
SCRATCH_PREFIX = ".partial-"


@contextmanager
def write_atomically(
    path: PathLike, overwrite: bool = True, durable: bool = True
) -> Iterator[Path]:
    """Yield a scratch path for a file, and move it to `path` on success.

    Args:
        path: The output file.
        overwrite: If false, a file at `path` is an error, even one that appeared meanwhile.
        durable: Whether to flush the file to its device before the move.
    """
    target = Path(path).absolute()
    with _make_scratch_directory(path, target.parent) as scratch:
        # A fixed name, because uproot reads a colon in a path as an object name.
        draft = scratch / f"draft{target.suffix}"
        yield draft
        if durable:
            _flush_file(draft)
        _move_file(draft, target, overwrite)


@contextmanager
def write_directory_atomically(
    path: PathLike,
    kind: str,
    overwrite: bool = True,
    unindexed_files: Collection[str] = (),
    retained_files: Collection[str] = (),
) -> Iterator[Path]:
    """Yield an empty scratch directory, and move its files to `path` on success.

    An existing directory stays in place, with every file that an earlier output did not write.

    Args:
        path: The output directory.
        kind: What the output is, such as `tagger`. Only an output of that kind is replaced.
        overwrite: Whether an earlier output at `path` may be replaced.
        unindexed_files: The files of an earlier output, if it has no file index.
        retained_files: Files of the earlier output that remain valid, and are kept.
    """
    target = Path(path).resolve()
    check_output_directory(path, kind, overwrite, unindexed_files=unindexed_files)
    with _make_scratch_directory(path, target if target.is_dir() else target.parent) as scratch:
        draft = scratch / "draft"
        draft.mkdir()
        yield draft
        names = _list_files(draft)
        index = {"format": 1, "kind": kind, "files": sorted({*names, *retained_files})}
        (draft / FILE_INDEX).write_text(json.dumps(index, indent=1), encoding="utf-8")
        for name in names:
            _flush_file(draft / name)
        check_output_directory(path, kind, overwrite, unindexed_files=unindexed_files)
        if not target.exists():
            draft.rename(target)
            return
        earlier = set(list_output_files(target, kind) or unindexed_files) - set(retained_files)
        _exchange_files(draft, target, scratch / "replaced", {*earlier, FILE_INDEX}, overwrite)


def write_text(path: PathLike, text: str) -> None:
    """Write `text` to the file `path` atomically, in UTF-8."""
    with write_atomically(path) as draft:
        draft.write_text(text, encoding="utf-8")


def check_output(path: PathLike, overwrite: bool, inputs: Iterable[PathLike] = ()) -> None:
    """Raise before any work if the output file `path` could not be written safely."""
    _check_inputs_survive(path, inputs)
    if Path(path).is_dir():
        raise WeakjetsError(f"{path} is a directory, but the output is a file")
    if os.path.lexists(path) and not overwrite:
        raise _describe_existing_output(path)


def check_output_directory(
    path: PathLike,
    kind: str,
    overwrite: bool,
    inputs: Iterable[PathLike] = (),
    unindexed_files: Collection[str] = (),
) -> None:
    """Raise unless `path` is absent, empty or, with `overwrite`, an earlier output of `kind`."""
    _check_inputs_survive(path, inputs)
    target = Path(path)
    if target.exists() and not target.is_dir():
        raise WeakjetsError(f"{path} is a file, but the output is a directory")
    entries = target.iterdir() if target.exists() else ()
    if all(entry.name.startswith(SCRATCH_PREFIX) for entry in entries):
        return
    if not overwrite:
        raise _describe_existing_output(path)
    if not list_output_files(target, kind) and not unindexed_files:
        raise WeakjetsError(
            f"{path} holds files that are not a weakjets {kind}, and only our own files are "
            "overwritten; choose a new or empty directory"
        )


def list_output_files(directory: PathLike, kind: str) -> list[str]:
    """Return the relative paths of the files that an output of `kind` wrote into `directory`."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        index = json.loads(Path(directory, FILE_INDEX).read_bytes())
        if index["kind"] == kind:
            # The index may come from someone else, so it cannot name a file outside `directory`.
            root = Path(directory).resolve()
            return [n for n in index["files"] if (root / n).parent.resolve().is_relative_to(root)]
    return []


def _check_inputs_survive(path: PathLike, inputs: Iterable[PathLike]) -> None:
    target = Path(path).resolve()
    for source in inputs:
        if Path(source).resolve().is_relative_to(target):
            raise WeakjetsError(f"writing {path} could destroy the input {source}")


def _describe_existing_output(path: PathLike) -> WeakjetsError:
    return WeakjetsError(f"{path} exists; choose another name, or ask to overwrite it")


@contextmanager
def _make_scratch_directory(output: PathLike, parent: Path) -> Iterator[Path]:
    """Yield a temporary directory in `parent`, and name `output` in any error of the system."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=parent) as scratch:
            yield Path(scratch)
    except OSError as error:
        message = f"cannot write {output}: {error.strerror or error}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            message += " Free some space and run the same command again."
        raise WeakjetsError(message) from error


def _list_files(directory: Path) -> list[str]:
    return sorted(str(p.relative_to(directory)) for p in directory.rglob("*") if p.is_file())


def _flush_file(path: Path) -> None:
    # Network file systems may report a full disk only now.
    with path.open("rb") as handle:
        os.fsync(handle.fileno())


def _move_file(source: Path, target: Path, overwrite: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if not overwrite:
        # Exclusive creation lets only one of two processes claim the path. Unlike a hard link,
        # it also works on AFS and EOS.
        try:
            target.touch(exist_ok=False)
        except FileExistsError:
            raise _describe_existing_output(target) from None
    source.replace(target)


def _exchange_files(
    draft: Path, target: Path, backup: Path, earlier: Collection[str], overwrite: bool
) -> None:
    """Replace the `earlier` files in `target` by those in `draft`; undo it all on any failure."""
    moves = [(target / n, backup / n) for n in earlier if overwrite and (target / n).is_file()]
    moves += [(draft / name, target / name) for name in _list_files(draft)]
    completed = []
    try:
        for source, destination in moves:
            _move_file(source, destination, overwrite=False)
            completed.append((source, destination))
    except BaseException:
        for source, destination in reversed(completed):
            destination.replace(source)
        raise
