"""The location of the tagger that the package ships. It imports no array library."""

from pathlib import Path

from weakjets.aliases import PathLike

PRETRAINED_NAME = "pretrained"
PRETRAINED_DIRECTORY = Path(__file__).with_name("pretrained_tagger")


def locate_initial_tagger(location: PathLike) -> Path:
    """Return the directory at `location`; the exact text "pretrained" names the shipped tagger."""
    return PRETRAINED_DIRECTORY if location == PRETRAINED_NAME else Path(location)
