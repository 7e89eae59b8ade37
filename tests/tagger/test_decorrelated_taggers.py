"""`decorrelate`, through scoring, evaluation, storage, export, the command line and a study."""

import pickle

import awkward as ak
import numpy as np
import onnxruntime
import pytest

import weakjets as wj
from benchmarks.samples import run_missing_jobs
from tests.helpers import invoke_weakjets, make_toy_jets, save_parquet
from weakjets.io.trees import read_tree
from weakjets.workflow.planning.loading import load_plan

pytestmark = pytest.mark.xdist_group("learning")
FRACTIONS = [0.8, 0.2]
SETTINGS = {"features": "x", "epochs": 2, "decorrelate": ["mass", "log(pt)"]}


def make_jets(size, fraction, seed):
    """Return toy jets whose mass falls with `x`."""
    jets = make_toy_jets(size, fraction, seed)
    noise = np.random.default_rng([seed, 1]).normal(size=size)
    return ak.with_field(jets, 30 * np.exp(0.25 * (noise - 0.7 * jets.x)), "mass")


def make_pair(size):
    return [make_jets(size, fraction, seed) for seed, fraction in enumerate(FRACTIONS)]


def measure_quartile_efficiencies(tagger, label):
    jets = TEST[TEST.label == label]
    passes = tagger.score(jets) >= tagger.working_point(0.5).threshold
    return np.array([passes[rows].mean() for rows in np.array_split(np.argsort(jets.mass), 4)])


TEST = make_jets(60_000, 0.5, 99)


@pytest.fixture(scope="module")
def tagger():
    return wj.fit(make_pair(20_000), FRACTIONS, **SETTINGS)


@pytest.fixture(scope="module")
def folded():
    settings = SETTINGS | {"fold_count": 2, "decorrelation_target": "gluon"}
    return wj.fit(make_pair(10_000), FRACTIONS, **settings)


def test_a_working_point_is_flat_on_new_jets(tagger):
    efficiencies = measure_quartile_efficiencies(tagger, label=1)
    assert efficiencies == pytest.approx([efficiencies.mean()] * 4, abs=0.03)
    point = tagger.performance.decorrelation.points[0]
    assert point.before["mass"].max_deviation > 0.2 and point.after["mass"].is_flat
    assert point.rejection_after == tagger.performance.roc.get_rejection(0.5)


def test_labels_confirm_the_reported_cost(tagger):
    label_free, labelled = tagger.performance.decorrelation, tagger.evaluate(TEST).decorrelation
    expected = wj.roc(tagger.score(TEST), TEST.label).auc - wj.roc(TEST.x, TEST.label).auc
    assert labelled.auc_change.value == pytest.approx(expected, abs=0.001)
    change = label_free.auc_change
    assert change.value == pytest.approx(expected, abs=3 * change.error)
    assert labelled.points[0].after["mass"].max_deviation < 0.03


def test_each_fold_has_a_map_for_the_gluon_efficiency(folded):
    efficiencies = measure_quartile_efficiencies(folded, label=0)
    assert efficiencies == pytest.approx([efficiencies.mean()] * 4, abs=0.03)
    assert folded.decorrelation.maps[0] != folded.decorrelation.maps[1]
    assert folded.performance.decorrelation.is_cross_validated


def test_unknown_fractions_flatten_the_operational_efficiency():
    performance = wj.fit(make_pair(10_000), holdout=0.5, **SETTINGS).performance
    assert performance.operational and performance.decorrelation.points[0].after["mass"].is_flat


def test_jets_without_a_usable_value_get_no_score(tagger):
    jets = {"x": [0.0] * 4, "pt": [260.0] * 4, "mass": [30.0, np.nan, np.inf, -999.0]}
    with pytest.warns(wj.WeakjetsWarning, match="score is NaN"):
        assert np.isnan(tagger.score(jets)).tolist() == [False, True, True, True]
    assert tagger.score(TEST[:0]).shape == (0,)
    with pytest.raises(wj.WeakjetsError, match="no column 'mass'"):
        tagger.score(TEST[["x", "pt"]])


def test_probabilities_are_refused(tagger):
    assert not tagger.info.is_log_likelihood_ratio
    with pytest.raises(wj.WeakjetsError, match=r"decorrelate = .* not a likelihood ratio"):
        tagger.probability(TEST)


@pytest.mark.parametrize("fixture_name", ["tagger", "folded"])
def test_saving_pickling_and_export_keep_the_scores(request, fixture_name, tmp_path):
    tagger, jets = request.getfixturevalue(fixture_name), TEST[:2000]
    expected = tagger.score(jets)
    tagger.save(tmp_path / "tagger", report=False)
    for copy in (wj.load(tmp_path / "tagger"), pickle.loads(pickle.dumps(tagger))):
        np.testing.assert_array_equal(copy.score(jets), expected)
        assert (copy.hash, copy.performance) == (tagger.hash, tagger.performance)
    tagger.export(tmp_path / "tagger.onnx")
    values = np.column_stack([jets.mass.to_numpy(), np.log(jets.pt.to_numpy())]).astype("f4")
    values[0, 0], expected[0] = np.nan, np.nan
    inputs = {"features": np.asarray(jets.x, "f4")[:, None], "decorrelate": values}
    if tagger.folds:
        inputs["event"] = np.asarray(jets.event, "u8")
    [scores] = onnxruntime.InferenceSession(tmp_path / "tagger.onnx").run(["score"], inputs)
    np.testing.assert_allclose(scores, expected, atol=1e-3)


def test_an_observable_is_computed_where_it_is_no_column(mixtures, labelled):
    settings = {"features": ["n", "ptd"], "decorrelate": ["width", "pt"], "check_closure": False}
    tagger = wj.fit(mixtures, [0.85, 0.15], epochs=2, **settings)
    assert tagger.decorrelation.features.computed == ("width",)
    assert np.isfinite(tagger.score(labelled)).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"decorrelate": ["mas"]}, "no column 'mas'"),
        ({"decorrelate": ["mass", "mass"]}, "named twice"),
        ({"decorrelate": "label"}, "generator truth"),
        ({"decorrelate": list("abcdef")}, "the limit is 5"),
        ({"decorrelation_target": 1.5}, "decorrelation_target = 1.5: expected quark"),
        ({"decorrelate": [], "decorrelation_target": "gluon"}, "needs columns in decorrelate"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(wj.WeakjetsError, match=message):
        wj.fit(make_pair(500), FRACTIONS, **SETTINGS | settings)


def test_a_study_reports_the_decorrelation_and_the_command_applies_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pair = make_pair(4000)
    samples = [
        {"name": name, "files": str(save_parquet(f"{name}.parquet", jets))}
        for name, jets in zip("ab", pair, strict=True)
    ]
    training = {"name": "t", "mixtures": "m", "decorrelation_target": 0.2, **SETTINGS}
    mixtures = {"name": "m", "samples": ["a", "b"], "fractions": FRACTIONS}
    trainings = [training, training | {"name": "labelled", "test": "a"}]
    plan = load_plan(
        {"name": "study", "samples": samples, "mixtures": [mixtures], "trainings": trainings}
    )
    run_missing_jobs(plan, list(plan.jobs))
    page = (tmp_path / "results/study/report.html").read_text()
    section = page.partition("Decorrelation</h2>")[2].partition("<h2")[0]
    for text in ("20% quark jets", "from mixtures alone", "from labels"):
        assert text in section
    invoke_weakjets("score", plan.rows[0]["tagger"], "a.parquet", "-o", "scores.root")
    expected = wj.load(plan.rows[0]["tagger"]).score(pair[0])
    np.testing.assert_allclose(read_tree("scores.root", "scores").score, expected, atol=1e-3)
