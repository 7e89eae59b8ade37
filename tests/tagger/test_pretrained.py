import awkward as ak
import numpy as np
import pytest
from typer.testing import CliRunner

import weakjets as wj
from tests.helpers import REPOSITORY, save_jets
from tests.training.helpers import FRACTIONS
from weakjets.cli import app
from weakjets.tagger.pretrained import PRETRAINED_DIRECTORY
from weakjets.workflow.planning.loading import load_plan, merge_config_files

pytestmark = pytest.mark.xdist_group("learning")
FORMAT_1 = REPOSITORY / "tests/stored/format-1/particles"


def test_the_pretrained_tagger_is_under_a_megabyte():
    assert sum(path.stat().st_size for path in PRETRAINED_DIRECTORY.iterdir()) < 1_000_000


def test_the_api_and_the_command_continue_from_it(mixtures, tmp_path):
    paths = [str(save_jets(tmp_path / f"{k}.root", jets[:600])) for k, jets in enumerate(mixtures)]
    tagger = wj.fit(paths, FRACTIONS, initial_tagger="pretrained", holdout=0)
    assert tagger.info.initial_tagger == wj.load(PRETRAINED_DIRECTORY).hash
    assert tagger.info.uses_simulation_labels
    options = ["--fractions=0.85,0.15", "--initial-tagger=pretrained", "--holdout=0"]
    result = CliRunner().invoke(app, ["fit", *paths, *options, "-o", str(tmp_path / "tagger")])
    assert result.exit_code == 0, result.output
    assert wj.load(tmp_path / "tagger").hash == tagger.hash


def test_jets_without_event_numbers_count_as_new_to_it(labelled):
    jets = ak.without_field(labelled[:300], "event")
    assert np.sum(wj.load(PRETRAINED_DIRECTORY).evaluate(jets)["jets"]) == 300


def test_constituents_without_types_are_refused(mixtures):
    names = ["pt", "rapidity", "phi"]
    samples = [ak.with_field(jets, jets.constituents[names], "constituents") for jets in mixtures]
    with pytest.raises(wj.WeakjetsError, match=r"initial tagger needs .* pdg_id"):
        wj.fit(samples, FRACTIONS, initial_tagger="pretrained")


@pytest.mark.parametrize(
    ("name", "directory"), [("pretrained", PRETRAINED_DIRECTORY), (str(FORMAT_1), FORMAT_1)]
)
def test_a_study_starts_from_it_or_from_a_tagger_of_format_1(name, directory):
    training = {"name": "a", "mixtures": "natural", "initial_tagger": name}
    plan = load_plan(merge_config_files([REPOSITORY / "config.yaml"]) | {"trainings": [training]})
    [output] = plan.list_outputs("train")
    assert plan.jobs[output].settings.initial_tagger == str(directory)
