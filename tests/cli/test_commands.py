import json

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot

import weakjets as wj
from tests.helpers import invoke_weakjets, make_toy_jets, run_weakjets, save_jets
from weakjets.report.summary import format_csv

pytestmark = pytest.mark.xdist_group("commands")


def test_cuts_on_one_ntuple_of_columns_to_a_friend_tree(tmp_path):
    rng, name = np.random.default_rng(0), "<script>$x^$"
    forward, central = make_toy_jets(4000, 0.8, 1), make_toy_jets(4000, 0.2, 2)
    counts = np.append(np.full(4000, 2), 0)

    def interleave(first, second):
        return ak.unflatten(np.ravel([np.asarray(first), np.asarray(second)], order="F"), counts)

    columns = {
        "evt": np.arange(4001),
        "j_pt": interleave(forward.pt, central.pt) * 1000,
        "j_eta": interleave(rng.uniform(1, 2, 4000), rng.uniform(-1, 1, 4000)),
        "j_x": interleave(forward.x, central.x),
    }
    with uproot.recreate(tmp_path / "dijets.root") as file:
        file["analysis"] = columns
    (tmp_path / "map.yaml").write_text("unit: MeV\njets: {pt: j_pt, eta: j_eta, event: evt}\n")
    cuts = [
        "--cut",
        "abs(eta) > abs(other_eta)",
        "--cut",
        "abs(eta) < abs(other_eta)",
        "--fractions",
        "0.8, 0.2",
    ]
    fit = ["fit", "dijets.root", *cuts, "--columns", "map.yaml", "--features", "j_x", "-o", name]
    assert "AUC from the mixtures alone: 0.8" in run_weakjets(*fit, cwd=tmp_path).stdout
    assert "<script>" not in (tmp_path / name / "report.html").read_text()
    assert "exists" in run_weakjets(*fit, cwd=tmp_path, check=False).stderr

    done = run_weakjets("score", name, "dijets.root", "-o", "scores.root", cwd=tmp_path)
    assert "outside" not in done.stderr
    scores = uproot.open(tmp_path / "scores.root")["scores"].arrays()
    assert scores.event.to_list() == list(range(4001))
    assert ak.num(scores.score).to_list() == counts.tolist()
    assert np.corrcoef(ak.flatten(scores.score), ak.flatten(columns["j_x"]))[0, 1] > 0.95

    others = [
        save_jets(
            tmp_path / f"{n}.root", ak.with_field(j := make_toy_jets(2000, 0.5, n), j.x, "j_x")
        )
        for n in (3, 4)
    ]
    done = run_weakjets(
        "evaluate", name, *others, "--fractions", "0.8,0.2", "-o", "check", cwd=tmp_path
    )
    assert "no significant separation" in done.stdout
    stored = json.loads((tmp_path / "check/performance.json").read_text())
    assert not stored.get("roc") and "evaluate" in stored["provenance"]["command"]
    assert stored["provenance"]["tagger_hash"] == wj.load(tmp_path / name).hash
    assert not (tmp_path / "check/figures/roc.pdf").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit a.root b.root c.root --fractions 0.8,0.2 -o t", "quote it"),
        ("fit a.root b.root c.root -o t", "quote it"),
        ("fit a.root b.root --fractions 0,8;0,2 -o t", "expected numbers"),
        ("fit a.root b.root --fractions 88,37 -o t", r"\[0, 1\]"),
        ("fit a.root b.root -o . --overwrite", "destroy the input"),
        ("fit a.root b.root --features x --device gpu -o t", "no GPU"),
        ("fit a.root b.root --pt-bins 250:260,270 -o t", "one list of numbers"),
        ("fit a.root --cut x>0 --cut x>1 --features x -o t", "would be in two mixtures"),
        ("fit a.root b.root --validation a.root -o t", "'mixtures' or 'truth'"),
        ("cluster a.root -o a.root --overwrite", "destroy the input"),
        ("score nowhere a.root -o s.root", "not a tagger"),
        ("generate --process dijet --jets 1e12 -o e.root", "jets = '1e12'"),
    ],
)
def test_errors_name_their_cause_and_write_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for seed, name in enumerate("abc"):
        save_jets(tmp_path / f"{name}.root", make_toy_jets(50, 0.5, seed))
    with pytest.raises(wj.WeakjetsError, match=message):
        invoke_weakjets(*arguments.split())
    assert len(list(tmp_path.iterdir())) == 3


def test_preselections_and_validation_samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("weakjets.report.tagger_report.write_tagger_report", lambda *_, **__: None)
    parts = [
        make_toy_jets(2000, f, n, region=np.full(2000, n)) for n, f in enumerate((0.8, 0.2) * 2)
    ]
    for name, jets in zip("abcde", [*parts, ak.concatenate(parts[:2])], strict=True):
        save_jets(f"{name}.root", jets)
    expected = [int(ak.sum(jets.pt > 260)) for jets in parts]
    common = ["--model=histogram", "--features=x", "--fractions=0.8,0.2", "--no-equalise-pt"]
    validation = ["--validation=c.root=0.8", "--validation=d.root=0.2", "--holdout=0"]
    invoke_weakjets("fit", "a.root", "b.root", "--cut=pt > 260", *common, *validation, "-o", "one")
    assert wj.load("one").info.jets == {"training": expected[:2], "validation": expected[2:]}
    regions = ["--cut=region == 0", "--cut=region == 1", "--preselection=pt > 260"]
    invoke_weakjets("fit", "e.root", *regions, *common, "-o", "two")
    tagger = wj.load("two")
    assert tagger.info.sample_names == ["region == 0", "region == 1"]
    assert [flow[-2].jet_count for flow in tagger.info.cut_flows] == expected[:2]


def test_text_in_a_spreadsheet_stays_text():
    assert format_csv(pd.DataFrame({"a": ["=1+1", "ok"], "b": [-1.5, 2]})).split() == [
        "a,b",
        "'=1+1,-1.5",
        "ok,2.0",
    ]
