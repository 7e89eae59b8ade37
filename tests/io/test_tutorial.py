"""The tutorial and the example studies, on files in the experiments' layouts."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import uproot

from tests.helpers import REPOSITORY, invoke_weakjets
from tests.io.fixtures import write_dijet_nanoaod, write_dijet_physlite
from weakjets.config.base import read_yaml
from weakjets.config.study import StudyConfig
from weakjets.io.readers.chunks import ReadRequest
from weakjets.samples.loading import load_regions

GOLDEN_JSON = '{"273158": [[1, 90]]}'
GOOD_RUNS_LIST = (
    "<LumiRangeCollection><LumiBlockCollection><Run>300001</Run><LBRange Start='1' End='90'/>"
    "</LumiBlockCollection></LumiRangeCollection>"
)


def run_shell_block(code, variables):
    """Run the block's `weakjets` commands in this process, as each would import Keras anew."""
    for line in code.replace("\\\n", " ").splitlines():
        program, *words = shlex.split(line)
        if program == "weakjets":
            invoke_weakjets(*(variables.get(word, word) for word in words))
        else:
            name, value = program.split("=", 1)
            variables[f"${name}"] = value


@pytest.mark.xdist_group("learning")
def test_the_tutorial_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_dijet_nanoaod("data.root", 20_000, seed=1, is_data=True)
    write_dijet_nanoaod("qcd.root", 20_000, seed=2, is_data=False)
    (tmp_path / "golden.json").write_text(GOLDEN_JSON)
    text = (REPOSITORY / "docs/tutorial.md").read_text()
    variables = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.S):
        if language == "sh":
            run_shell_block(code, variables)
        else:
            exec(code, {})

    fractions = re.findall(r"other_eta\) (0\.\d+)", capsys.readouterr().out)
    assert list(map(float, fractions)) == pytest.approx([0.65, 0.35], abs=0.015)
    assert "HLT_PFJet200" in (tmp_path / "tagger/report.html").read_text()
    with uproot.open("scores.root") as file:
        assert file["scores"]["score"].array().type.length == 20_000
    assert (tmp_path / "tagger.onnx").exists()
    # The data and the simulation follow the same distributions.
    table = pd.read_csv("calibration/table.csv")
    assert len(table) == 8
    assert (np.abs(table.scale_factor - 1) < 3 * table.error).all()


def write_nanoaod_samples(directory):
    (directory / "golden.json").write_text(GOLDEN_JSON)
    write_dijet_nanoaod(directory / "data/a.root", 3000, seed=1, is_data=True)
    for seed, name in enumerate(["QCD_Pt_170to300_x.root", "QCD_Pt_300to470_x.root"], start=2):
        write_dijet_nanoaod(directory / "qcd" / name, 3000, seed, is_data=False)


def write_physlite_samples(directory):
    (directory / "good_runs.xml").write_text(GOOD_RUNS_LIST)
    write_dijet_physlite(directory / "data/a.root", 3000, seed=1, run=300001)
    for index in (3, 4):
        path = directory / f"qcd/mc20.JZ{index}WithSW.pool.root.1"
        write_dijet_physlite(path, 3000, seed=index, channel=364700 + index)


@pytest.mark.parametrize(
    ("name", "write_samples"),
    [("nanoaod", write_nanoaod_samples), ("physlite", write_physlite_samples)],
)
def test_the_examples_select_forward_and_central_jets(tmp_path, monkeypatch, name, write_samples):
    monkeypatch.chdir(tmp_path)
    for subdirectory in ("data", "qcd"):
        (tmp_path / subdirectory).mkdir()
    write_samples(tmp_path)
    study = StudyConfig.parse(read_yaml(REPOSITORY / f"examples/dijet_{name}.yaml"))
    [(training, _)] = study.expand_trainings()
    cuts = [mixture.cut for mixture in study.mixtures[0].samples]
    data, simulation = (
        load_regions(s.files, cuts, ReadRequest(s.source, s.selection, None, training.features))
        for s in study.samples
    )
    assert data[0].columns["lumi"].max() == 90
    assert simulation[0].columns["lumi"].max() == 100
    assert (
        data[0].columns[training.features[0]].mean() < data[1].columns[training.features[0]].mean()
    )
    for region, expected in zip(simulation, (0.65, 0.35), strict=True):
        labels = region.columns["label"]
        fraction = np.average(labels[labels >= 0], weights=region.weights[labels >= 0])
        assert fraction == pytest.approx(expected, abs=0.04)
