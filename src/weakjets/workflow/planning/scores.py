"""The jobs that score users' files, one for each file."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from weakjets.config.base import compute_digest
from weakjets.config.jobs import ScoreJobConfig
from weakjets.config.scoring import ScoringConfig, StudyScoringConfig
from weakjets.errors import WeakjetsError, get_defined
from weakjets.io.readers.files import InputFile, find_files
from weakjets.tagger.manifest import MANIFEST, read_manifest
from weakjets.workflow.planning import costs
from weakjets.workflow.planning.jobs import Job


def plan_scores(
    config: StudyScoringConfig, taggers: Mapping[str, str], output_directory: str
) -> dict[str, Job]:
    """Return a job for each of the files of `config`; `taggers` has each training's directory."""
    key = f"scores.{config.name}"
    if (config.training is None) == (config.tagger is None):
        raise WeakjetsError(f"{key} needs either `training` or `tagger`")
    try:
        files = [file.to_absolute() for file in find_files(config.files, config.source)]
        tagger_digest = compute_digest(read_manifest(config.tagger)) if config.tagger else None
    except WeakjetsError as error:
        raise WeakjetsError(f"{key}: {error}") from None
    tagger = config.tagger or get_defined(taggers, str(config.training), f"{key}.training")
    tagger_input = str(Path(tagger, MANIFEST)) if config.tagger else tagger
    stems = [_extract_stem(file) for file in files]
    stem_counts = Counter(stems)
    jobs = {}
    for file, stem in zip(files, stems, strict=True):
        name = stem if stem_counts[stem] == 1 else f"{stem}-{compute_digest(str(file))}"
        signature = file.read_signature()
        settings = ScoreJobConfig(
            tagger=tagger,
            file=str(file),
            source=config.source,
            scoring=config.extract(ScoringConfig),
            input_digest=compute_digest([signature, tagger_digest]),
        )
        cost = costs.estimate_scoring_cost(signature[0] // costs.JET_BYTES)
        path = f"{output_directory}/scores/{config.name}/{name}.root"
        jobs[path] = Job("score", settings, (tagger_input,), **cost)
    return jobs


def _extract_stem(file: InputFile) -> str:
    """Return the file's name without its suffix, in characters that are safe in a rule."""
    return re.sub(r"[^\w.+-]", "_", PurePosixPath(file.path.partition("?")[0]).stem)
