"""A hash of the code that each stage depends on, because Snakemake does not see edits to it."""

import hashlib
from functools import cache
from pathlib import Path

import grimp

from weakjets.workflow.stages import STAGES

PACKAGE_DIRECTORY = Path(__file__).parents[2]
# Simulated events are too expensive to repeat for any edit; EVENTS_REVISION versions them.
UNVERSIONED_STAGES = ("generate", "detector")
# No later stage reads the outputs of these.
TERMINAL_STAGES = ("score", "scale_factors")
# The other stages reach `report` only through `Tagger.save`, and ask for no report.
REPORTING_STAGES = ("scale_factors", "report")


@cache
def compute_code_version(stage: str) -> str:
    """Return a hash of the code of `stage` and of the stages before it.

    Earlier stages count because an index list is unchanged whatever its jets now hold.
    """
    earlier = set(STAGES[: STAGES.index(stage)]) - {*UNVERSIONED_STAGES, *TERMINAL_STAGES}
    stages = [*earlier, stage]
    files = sorted({file for name in stages for file in list_stage_files(name)})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


@cache
def list_stage_files(stage: str) -> frozenset[Path]:
    """Return the modules that `stage` imports, directly or not, and the data files beside them."""
    graph = _build_import_graph()
    pending, modules = [f"weakjets.workflow.stages.{stage}"], set()
    while pending:
        module = pending.pop()
        is_skipped = module.startswith("weakjets.report") and stage not in REPORTING_STAGES
        if module not in modules and not is_skipped:
            modules.add(module)
            pending += graph.find_modules_directly_imported_by(module)
    files = {_find_module_file(module) for module in modules}
    directories = {file.parent for file in files} - {PACKAGE_DIRECTORY}
    return frozenset(files.union(*map(_list_data_files, directories)))


@cache
def _build_import_graph() -> grimp.ImportGraph:
    return grimp.build_graph("weakjets", exclude_type_checking_imports=True, cache_dir=None)


def _find_module_file(module: str) -> Path:
    path = PACKAGE_DIRECTORY.joinpath(*module.split(".")[1:])
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _list_data_files(directory: Path) -> list[Path]:
    """Return the files in `directory` that are not Python, and those in its data directories."""
    files = []
    for entry in directory.iterdir():
        if entry.name.startswith((".", "__")):
            continue
        if entry.is_file() and entry.suffix != ".py":
            files.append(entry)
        elif entry.is_dir() and not (entry / "__init__.py").exists():
            files += _list_data_files(entry)
    return files
