"""The provenance that is stored with each output."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from weakjets.results import Result

_PACKAGES = (
    *("weakjets", "pythia8mc", "fastjet", "awkward", "uproot", "numpy"),
    *("keras", "tensorflow", "jax", "onnxruntime", "snakemake"),
)


@cache
def get_versions() -> dict[str, str]:
    """Return the installed versions of the packages that results depend on."""
    versions = {}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@dataclass(frozen=True)
class Provenance(Result):
    """How one output was made.

    Attributes:
        date: The time in UTC, in ISO 8601.
        versions: The versions of the packages that results depend on.
        command: The `weakjets` command line; None for a call of the Python API.
        settings: The resolved settings of this output.
        files: The input files of each sample.
        tagger_hash: The `Tagger.hash` of the tagger that was applied, if any.
        seed: For a training, its seed.
        device: For a training, the device and the backend.
        seconds: For a training, its duration, including the time before a resumption.
    """

    date: str
    versions: dict[str, str]
    command: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    files: list[list[str]] = field(default_factory=list)
    tagger_hash: str | None = None
    seed: int | None = None
    device: str | None = None
    seconds: float | None = None

    @classmethod
    def record(
        cls,
        settings: Mapping[str, Any],
        files: Sequence[Sequence[str]] = (),
        tagger_hash: str | None = None,
    ) -> Self:
        """Return the provenance of an output that this process makes now."""
        return cls(
            date=datetime.now(UTC).isoformat(timespec="seconds"),
            versions=get_versions(),
            command=_get_command(),
            settings=dict(settings),
            files=[list(sample_files) for sample_files in files],
            tagger_hash=tagger_hash,
        )


def _get_command() -> str | None:
    # The arguments of another program that calls the API may be private, so they are not stored.
    program = Path(sys.argv[0])
    is_own_command = program.name == "weakjets" or program.parts[-2:] == ("weakjets", "__main__.py")
    return shlex.join(["weakjets", *sys.argv[1:]]) if is_own_command else None
