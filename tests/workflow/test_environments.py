"""The conda environments hold what their jobs import, at the project's tested versions."""

import re
import sys
from importlib import metadata

import grimp
import pytest
from packaging.utils import canonicalize_name

from tests.helpers import REPOSITORY

PINS = dict(re.findall(r'"([\w-]+)==([\d.]+)"', (REPOSITORY / "pyproject.toml").read_text()))
STAGES_BY_ENVIRONMENT = {
    "simulation": ["generate", "toy", "cluster", "features", "mix", "report"],
    "herwig": ["generate"],
    "delphes": ["detector"],
    "training-gpu": ["train"],
    "training-cpu": ["calibrate", "evaluate", "score", "scale_factors"],
}


def read_pins(environment):
    text = (REPOSITORY / "envs" / f"{environment}.yaml").read_text()
    return dict(re.findall(r"- ([\w-]+)(?:\[.*\])?==([\d.]+)", text))


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph(
        "weakjets",
        include_external_packages=True,
        exclude_type_checking_imports=True,
        cache_dir=None,
    )


@pytest.mark.parametrize("environment", STAGES_BY_ENVIRONMENT)
def test_an_environment_has_what_its_stages_import(graph, environment):
    modules = {"typer", "lazy_loader", "filelock"}  # of the command itself
    for stage in STAGES_BY_ENVIRONMENT[environment]:
        modules |= graph.find_upstream_modules(f"weakjets.workflow.stages.{stage}")
    distributions = metadata.packages_distributions()
    required = {
        canonicalize_name(distributions[name][0])
        for name in modules - sys.stdlib_module_names
        if not name.startswith("weakjets")
    }
    pins = read_pins(environment)
    assert required - {"jax"} - pins.keys() == set()
    assert pins.items() <= PINS.items()
