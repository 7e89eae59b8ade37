"""A failed training as a stored result, so that it does not cost the others their report."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from weakjets.aliases import PathLike
from weakjets.errors import TrainingFailed
from weakjets.io.atomic import write_directory_atomically
from weakjets.progress import log
from weakjets.tagger.manifest import OUTPUT_KIND
from weakjets.tagger.tagger import Tagger, load

FAILURE_FILE = "failure.json"


def save_taggers_or_failure(
    make_taggers: Callable[[], Sequence[Tagger]], directories: Sequence[Path]
) -> None:
    """Save each result of `make_taggers` in its directory or, if it failed, the reason."""
    try:
        for tagger, directory in zip(make_taggers(), directories, strict=True):
            tagger.save(directory, overwrite=True, report=False)
    except TrainingFailed as error:
        log.warning("%s failed: %s", directories[0], error)
        for directory in directories:
            with write_directory_atomically(directory, OUTPUT_KIND) as draft:
                text = json.dumps({"failure": str(error)})
                (draft / FAILURE_FILE).write_text(text, encoding="utf-8")


def load_study_tagger(directory: PathLike) -> Tagger:
    """Return the tagger in `directory`, or raise the `TrainingFailed` that is stored there."""
    failure = Path(directory, FAILURE_FILE)
    if failure.exists():
        raise TrainingFailed(json.loads(failure.read_bytes())["failure"])
    return load(directory)
