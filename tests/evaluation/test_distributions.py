import json

import awkward as ak
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import weakjets as wj
from tests.evaluation.toys import FRACTIONS, SHIFT, draw_jets, draw_scores
from tests.helpers import invoke_weakjets, save_parquet
from weakjets.evaluation.distributions import JetDistributions


def test_pure_distributions_are_recovered():
    fractions, edges = (0.7, 0.45, 0.2), np.linspace(-2, 3.5, 23)
    scores = draw_scores(np.random.default_rng(1), fractions, 20_000)
    pure = wj.distributions_from_mixtures(scores, fractions, edges)
    quark = (pure.quark - np.diff(norm.cdf(edges - SHIFT))) / pure.quark_error
    gluon = (pure.gluon - np.diff(norm.cdf(edges))) / pure.gluon_error
    assert np.std([quark, gluon]) == pytest.approx(1, abs=0.3)
    assert np.abs([quark, gluon]).max() < 4
    assert np.diag(pure.covariance) == pytest.approx(np.r_[pure.quark_error, pure.gluon_error] ** 2)


def test_the_covariance_gives_a_calibrated_chi2():
    rng, edges, chi2 = np.random.default_rng(2), np.linspace(-0.5, 2, 5), []
    true = np.r_[np.diff(norm.cdf(edges - SHIFT)), np.diff(norm.cdf(edges))]
    for _ in range(150):
        pure = wj.distributions_from_mixtures(
            [np.repeat(values, 2) for values in draw_scores(rng, FRACTIONS, 1000)],
            rng.normal(FRACTIONS, 0.02),
            edges,
            events=[np.arange(2000) // 2, 1000 + np.arange(2000) // 2],
            fraction_errors=0.02,
            check_closure=False,
        )
        residuals = np.r_[pure.quark, pure.gluon] - true
        chi2.append(residuals @ np.linalg.solve(pure.covariance, residuals))
    assert np.mean(chi2) == pytest.approx(8, abs=1)


def draw_unequal_spectra():
    """Return mixtures whose mass is 5% of pT for quark jets, and 8% for gluon jets."""
    rng, mixtures = np.random.default_rng(3), []
    for fraction, mode in zip(FRACTIONS, (200, 400), strict=True):
        pt = rng.triangular(200, mode, 400, 20_000)
        scale = np.where(rng.random(20_000) < fraction, 0.05, 0.08)
        mixtures.append({"pt": pt, "mass": pt * scale * rng.gamma(10, 0.1, 20_000)})
    return mixtures


def compute_mean(pure, flavour):
    return pure[flavour] @ (pure.edges[1:] + pure.edges[:-1]) / 2


def test_jets_are_equalised_in_pt_by_default():
    mixtures, options = draw_unequal_spectra(), {"bins": 200, "observable": "mass"}
    pure = wj.distributions_from_mixtures(mixtures, FRACTIONS, pt_bins=[200, 300, 400], **options)
    assert [compute_mean(pure, flavour) for flavour in ("quark", "gluon")] == pytest.approx(
        [0.05 * 300, 0.08 * 300], abs=0.4
    )
    assert compute_mean(pure.by_pt[0], "quark") < 14 < 16 < compute_mean(pure.by_pt[1], "quark")
    with pytest.raises(wj.WeakjetsError, match="distribution of mass is negative"):
        wj.distributions_from_mixtures(mixtures, FRACTIONS, equalise_pt=False, **options)


def test_per_particle_observables_count_particles_per_jet():
    rng = np.random.default_rng(4)
    jets = [draw_jets(rng, fraction) for fraction in FRACTIONS]

    def unmix(observable, bins):
        return wj.distributions_from_mixtures(jets, FRACTIONS, bins, observable=observable)

    pure = unmix("constituents.pt", [0, 2, 300])
    assert pure.quark == pytest.approx([11, 16], abs=0.4)
    assert pure.gluon == pytest.approx([17, 23.5], abs=0.4)
    assert unmix(lambda block: block.constituents.pt, [0, 2, 300]).quark == pytest.approx(
        pure.quark
    )
    count = unmix("n", np.arange(-0.5, 200))
    assert compute_mean(count, "quark") == pytest.approx(pure.quark.sum())
    assert unmix("constituents.z", 10).quark.sum() == pytest.approx(pure.quark.sum())
    with pytest.raises(wj.WeakjetsError, match="swapped"):
        wj.distributions_from_mixtures(jets[::-1], FRACTIONS, observable="n")


def test_jets_without_a_value_enter_the_cut_flow_and_the_errors():
    mixtures = draw_unequal_spectra()
    mixtures[0]["mass"][:1000] = np.nan
    pure = wj.distributions_from_mixtures(mixtures, FRACTIONS, observable="mass")
    assert [step.jet_count for step in pure.cut_flows[0][:2]] == [20_000, 19_000]
    excluded, statistical = (pure.covariances[name] for name in ("excluded_jets", "statistics"))
    assert excluded.max() > 0.5 * statistical.max()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "need an observable"),
        ({"observable": "mas"}, "mass"),
        ({"observable": "constituents.pt"}, "needs constituents"),
        ({"observable": lambda jets: jets.mass[:3]}, "expected one number"),
        ({"observable": "mass", "bins": 10**6}, "1 to 1000"),
        ({"observable": "mass", "bins": [3, 2]}, "increasing edges"),
        ({"observable": "mass", "weights": [[1], [1]]}, "for plain arrays"),
        ({"observable": "mass", "equalize_pt": False}, "equalise_pt"),
    ],
)
def test_bad_input_is_named(options, message):
    jets = [ak.Array(columns)[:2000] for columns in draw_unequal_spectra()]
    with pytest.raises(wj.WeakjetsError, match=message):
        wj.distributions_from_mixtures(jets, FRACTIONS, **options)


def test_the_command_writes_what_the_function_returns(tmp_path):
    mixtures = draw_unequal_spectra()
    files = [save_parquet(tmp_path / f"{n}.parquet", jets) for n, jets in enumerate(mixtures)]
    arguments = ["distributions", *files, "--fractions", "0.8,0.2", "-o", tmp_path / "out"]
    invoke_weakjets(*arguments, "--observable", "mass / pt", "--bins", "0,0.05,0.1,0.3")
    expected = wj.distributions_from_mixtures(
        mixtures, FRACTIONS, [0, 0.05, 0.1, 0.3], observable="mass / pt"
    )
    stored = json.loads((tmp_path / "out/distributions.json").read_bytes())
    assert stored["provenance"]["files"] == [[str(file)] for file in files]
    assert JetDistributions.from_dict(stored).quark == pytest.approx(expected.quark, abs=1e-3)
    assert pd.read_csv(tmp_path / "out/table.csv").gluon.tolist() == pytest.approx(stored["gluon"])
    assert (tmp_path / "out/figures/distributions.pdf").is_file()
    with pytest.raises(wj.WeakjetsError, match="exists"):
        invoke_weakjets(*arguments, "--observable", "mass")
