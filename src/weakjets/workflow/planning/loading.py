"""Reading a study's config, and stopping on any mistake before a job starts."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from weakjets.aliases import PathLike
from weakjets.config.base import read_yaml
from weakjets.config.study import StudyConfig
from weakjets.errors import WeakjetsError
from weakjets.simulation.checks import check_input_lines
from weakjets.workflow.planning.plan import Plan

DEFAULT_CONFIG = Path("config.yaml")


def load_plan(
    config: Mapping[str, Any], study_files: Sequence[PathLike] = (), is_main_process: bool = True
) -> Plan:
    """Validate a study, and return its jobs.

    Args:
        config: config.yaml, with the `study_files` merged over it.
        study_files: The files that were given to --configfile.
        is_main_process: False in a cluster job, which parses the config again and skips the
            checks that are slow.
    """
    default = read_yaml(DEFAULT_CONFIG) if DEFAULT_CONFIG.exists() else {}
    paths = [path for path in map(Path, study_files) if path.resolve() != DEFAULT_CONFIG.resolve()]
    own_keys = {key for path in paths for key in read_yaml(path)}
    if paths and config.get("name") == default.get("name"):
        raise WeakjetsError(
            f"{paths[-1]} needs its own `name`: with name = {config.get('name')!r} it would "
            f"overwrite the results of {DEFAULT_CONFIG}"
        )
    study = StudyConfig.parse(config)
    inherits_test = "test" not in own_keys and config.get("test") == default.get("test")
    if paths and inherits_test and not set(study.test) <= {s.name for s in study.samples}:
        # The default study's test samples are not among this study's own.
        study = study.model_copy(update={"test": ()})
    plan = Plan(study)
    if is_main_process:
        _check_generator_settings(plan)
    return plan


def merge_config_files(study_files: Sequence[Path]) -> dict[str, Any]:
    """Return what Snakemake makes of config.yaml and --configfile."""
    from snakemake.utils import update_config

    config: dict[str, Any] = {}
    for file in [DEFAULT_CONFIG, *study_files] if DEFAULT_CONFIG.exists() else study_files:
        update_config(config, read_yaml(file))
    return config


def _check_generator_settings(plan: Plan) -> None:
    for process, simulation in {(s.sample.process, s.simulation) for s in plan.samples.values()}:
        if process and simulation:
            check_input_lines(process, simulation)


def prepare_environment() -> None:
    """Let jobs find this installation: its command, and for conda environments its source."""
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    origin = json.loads(metadata.distribution("weakjets").read_text("direct_url.json") or "{}")
    source = origin.get("url", "")
    if vcs := origin.get("vcs_info"):
        source = f"{vcs['vcs']}+{source}@{vcs['commit_id']}"
    os.environ.setdefault("WEAKJETS_SOURCE", source)
    is_editable = origin.get("dir_info", {}).get("editable", False)
    os.environ.setdefault("WEAKJETS_EDITABLE", "--editable" if is_editable else "")
