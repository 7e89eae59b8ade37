"""A study that calibrates a column of NanoAOD files, run by Snakemake."""

import pandas as pd
import pytest

import weakjets as wj
from tests.helpers import invoke_weakjets
from tests.io.fixtures import write_dijet_nanoaod
from tests.scale_factors.toys import IGNORE_WARNINGS
from tests.workflow.studies import run_snakemake, write_study

pytestmark = [pytest.mark.xdist_group("workflow"), IGNORE_WARNINGS]
MEASUREMENT = {
    "region_cuts": ["abs(eta) > abs(other_eta)", "abs(eta) < abs(other_eta)"],
    "pt_bins": [200, 1000],
    "quark_efficiencies": [0.6],
    "variations": {"shape": {"columns": {"Jet_qgl": "Jet_qgl * Jet_chHEF"}}},
}


def test_snakemake_gives_the_scale_factors_of_the_api(tmp_path):
    invoke_weakjets("init", tmp_path)
    paths = {
        name: str(write_dijet_nanoaod(tmp_path / f"{name}.root", 2000, seed, name == "data"))
        for seed, name in enumerate(("data", "simulation"))
    }
    entry = {"name": "qgl", "score": "Jet_qgl", "data": ["data"], "simulation": ["simulation"]}
    samples = [{"name": name, "files": path} for name, path in paths.items()]
    study = {"name": "nano", "samples": samples, "scale_factors": [entry | MEASUREMENT]}
    write_study(tmp_path, study | {key: [] for key in ("mixtures", "test", "trainings", "figures")})
    output = "results/nano/scale_factors/qgl"
    run_snakemake(tmp_path, output)

    table = pd.read_csv(tmp_path / output / "table.csv")
    expected = wj.measure_scale_factors(
        "Jet_qgl", paths["data"], paths["simulation"], **MEASUREMENT
    ).table
    columns = ["threshold", "scale_factor", "error", "error_shape"]
    pd.testing.assert_frame_equal(table[columns], expected[columns], rtol=1e-4)
    # The data and the simulation are drawn from one distribution.
    assert ((table["scale_factor"] - 1).abs() < 3 * table["error"]).all()
    assert (table["error_shape"] > 0).all()
    assert (tmp_path / output / "scale_factors.json.gz").is_file()
