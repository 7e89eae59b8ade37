"""A tagger directory's manifest, which can be read without loading any array library."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from weakjets.aliases import PathLike
from weakjets.errors import WeakjetsError
from weakjets.io.atomic import check_output_directory, list_output_files

# Raise this, and migrate in `serialization.py`, when a network, its inputs or a file changes.
FORMAT_VERSION = 3
MANIFEST = "tagger.json"
OUTPUT_KIND = "tagger"
_FORMAT_1_FILES = (
    *(MANIFEST, "weights.npz", "seen.npy", "report.html"),
    *(f"figures/{n}.pdf" for n in ("roc", "rejection", "scores", "score_profiles", "learning")),
)


def read_manifest(directory: PathLike) -> dict[str, Any]:
    """Return the content of `tagger.json`, or raise if this version cannot open it."""
    path = Path(directory, MANIFEST)
    if not path.is_file():
        raise WeakjetsError(f"{directory} is not a tagger: it has no {MANIFEST}")
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = manifest["format"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise WeakjetsError(f"cannot read {path}: it is damaged ({error!r})") from error
    if is_newer:
        raise WeakjetsError(f"{directory} has tagger format {manifest['format']}; upgrade weakjets")
    return manifest


def list_tagger_files(directory: PathLike) -> list[str]:
    """Return the relative paths of the files in `directory` that belong to a tagger there."""
    if not Path(directory, MANIFEST).is_file():
        return []
    names = list_output_files(directory, OUTPUT_KIND) or _FORMAT_1_FILES
    return [name for name in names if Path(directory, name).is_file()]


def check_destination(
    directory: PathLike, overwrite: bool, inputs: Iterable[PathLike] = ()
) -> None:
    """Raise before any work if a tagger could not be saved in `directory`."""
    check_output_directory(directory, OUTPUT_KIND, overwrite, inputs, list_tagger_files(directory))
