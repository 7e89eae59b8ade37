"""The arguments that turn locations and cuts into the samples of mixtures."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from weakjets.config.sources import SourceConfig
from weakjets.errors import WeakjetsError
from weakjets.io.readers.files import find_files
from weakjets.progress import log

if TYPE_CHECKING:
    from weakjets.io.readers.chunks import ReadRequest
    from weakjets.samples.sample import Sample

LOCATION_HELP = "a file, a directory, a quoted pattern, a URL or a text file that lists files"
Locations = Annotated[list[str], Argument(help=f"For each mixture: {LOCATION_HELP}.")]
Cuts = Annotated[
    list[str] | None,
    Option(
        help="Given once: a condition that all jets must meet. Repeated, with a single sample: "
        "each defines one mixture, as in 'abs(eta) > abs(other_eta)'."
    ),
]
Preselection = Annotated[
    str | None, Option(help="A condition that all jets must meet, beside any --cut.")
]


def check_sample_count(
    locations: Sequence[str], cuts: Sequence[str] | None, fractions: Any
) -> None:
    """Raise unless `locations` and `cuts` give one mixture for each of `fractions`."""
    if cuts and len(cuts) > 1:
        expected_count, reason = 1, "a repeated --cut, which takes one"
    elif fractions is None:
        expected_count, reason = 2, "no --fractions, which takes two"
    else:
        expected_count, reason = len(fractions), f"{len(fractions)} fractions"
    if len(locations) == expected_count:
        return
    message = f"got {len(locations)} samples and {reason}."
    if len(locations) > expected_count:
        message += " If the shell expanded a pattern, quote it: 'zjet/*.root'."
    raise WeakjetsError(message)


def list_input_files(locations: Sequence[str], source: SourceConfig) -> list[str]:
    """Return the files at `locations`, and the locations themselves, which may be file lists."""
    files = [file.path for location in locations for file in find_files(location, source)]
    return [*files, *(location for location in locations if Path(location).is_file())]


def load_mixture_samples(
    locations: Sequence[str],
    cuts: Sequence[str] | None,
    preselection: str | None,
    request: "ReadRequest",
) -> tuple[list["Sample"], "ReadRequest"]:
    """Read one sample for each location or, for repeated `cuts`, for each cut.

    Returns:
        The samples, and `request` with the conditions that are common to all of them as its cut.
    """
    from weakjets.samples.loading import load_regions, load_samples

    common = [cut for cut in (preselection, cuts[0] if cuts and len(cuts) == 1 else None) if cut]
    if common:
        cut = common[0] if len(common) == 1 else " and ".join(f"({part})" for part in common)
        request = replace(request, selection=request.selection.copy_with_overrides(cut=cut))
    if cuts and len(cuts) > 1:
        samples = load_regions(locations[0], cuts, request)
    else:
        samples = load_samples(list(locations), request)
    log.info("read %s jets", [len(sample) for sample in samples])
    return samples, request
