"""The workflow's stages, from files to files.

Each stage is a module with `run_job(settings, output)`, where `settings` holds every input path.
"""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from weakjets.errors import WeakjetsError

STAGES = (
    *("generate", "detector", "toy", "cluster", "features", "mix"),
    *("train", "calibrate", "evaluate", "score", "scale_factors", "report"),
)


def run_stage(stage: str, settings: Mapping[str, Any], output: Path) -> None:
    """Run one job of `stage` in this process."""
    if stage not in STAGES:
        raise WeakjetsError(f"there is no stage {stage!r}; the stages are {', '.join(STAGES)}")
    import_module(f"{__name__}.{stage}").run_job(settings, output)
