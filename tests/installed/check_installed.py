"""Builds and installs the package: pytest -n 0 tests/installed/check_installed.py"""

import os
import subprocess
import tomllib
import zipfile

import pandas as pd
import uproot

from benchmarks.synthetic import make_synthetic_jets
from tests.helpers import REPOSITORY, save_jets
from tests.workflow.studies import STUDY, write_study


def test_the_package_works_outside_its_checkout(tmp_path):
    hidden = ("VIRTUAL_ENV", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    environment = {key: value for key, value in os.environ.items() if key not in hidden}

    def run(*words, cwd=tmp_path):
        subprocess.run([*map(str, words)], cwd=cwd, env=environment, check=True, timeout=600)

    pins = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["uv"][
        "constraint-dependencies"
    ]
    (tmp_path / "pins.txt").write_text("\n".join(pins))
    install = ["uv", "pip", "install", "--quiet", "--python", "env", "--constraints", "pins.txt"]
    run("uv", "venv", "--quiet", "env")
    weakjets, snakemake = (tmp_path / "env/bin" / name for name in ("weakjets", "snakemake"))

    run("uv", "build", "--quiet", REPOSITORY, "--out-dir", "dist")
    [wheel] = tmp_path.glob("dist/*.whl")
    assert (
        zipfile.ZipFile(wheel).read("weakjets/pipeline/Snakefile")
        == (REPOSITORY / "Snakefile").read_bytes()
    )
    run(*install, wheel)
    for seed, fraction in enumerate((0.8, 0.2)):
        save_jets(tmp_path / f"{seed}.root", make_synthetic_jets(1000, fraction, seed))
    run(
        weakjets,
        "fit",
        "0.root",
        "1.root",
        "--fractions",
        "0.8,0.2",
        "--epochs",
        "2",
        "-o",
        "tagger",
    )

    run(*install, "--reinstall-package", "weakjets", f"git+{REPOSITORY.as_uri()}")
    run(weakjets, "score", "tagger", "0.root", "-o", "scores.root")
    assert uproot.open(tmp_path / "scores.root")["scores"].num_entries == 1000
    run(weakjets, "init", "study")
    write_study(tmp_path / "study", STUDY)
    run(
        snakemake,
        "--cores",
        "2",
        "--quiet",
        "all",
        "--configfile",
        "study.yaml",
        cwd=tmp_path / "study",
    )
    assert pd.read_csv(tmp_path / "study/results/small/summary.csv")["auc"][0] > 0.7
