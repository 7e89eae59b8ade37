import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weakjets as wj
from tests.helpers import make_toy_jets
from weakjets.config.models import Schedule
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.training.stopping import is_finished, should_keep_last_epoch, should_stop_on_auc

pytestmark = pytest.mark.xdist_group("learning")


@pytest.mark.parametrize(
    ("method", "training", "validation", "expected"),
    [
        ("cwola", [0.8, 0.2], [1, 0], True),
        ("llp", [0.8, 0.2], [1, 0], True),
        ("llp", [0, 1], [0, 1], True),
        ("cwola", [0.6, 0.4], [0.9, 0.1], True),
        ("cwola", [0.8, 0.5, 0.2], [0.8, 0.2], True),
        ("cwola", None, [0.8, 0.2], True),
        ("cwola", [0.8, 0.2], [0.81, 0.19], False),
        ("cwola", None, None, False),
        ("likelihood", [0.8, 0.2], [1, 0], False),
        ("supervised", [1, 0], [1, 0], False),
    ],
)
def test_the_auc_chooses_the_epoch_where_the_loss_cannot(method, training, validation, expected):
    fractions = (QuarkFractions.parse(f, len(f) if f else 2) for f in (training, validation))
    assert should_stop_on_auc(method, *fractions) == expected


@pytest.mark.parametrize("method", ["cwola", "llp"])
def test_an_overtrained_network_keeps_its_best_epoch_on_labelled_jets(method):
    def make_noisy_jets(size, fraction, seed):
        noise = np.random.default_rng([seed, 1]).normal(size=(20, size))
        return make_toy_jets(
            size, fraction, seed, **{f"noise{k}": row for k, row in enumerate(noise)}
        )

    quarks, gluons = make_noisy_jets(1000, 1, 3), make_noisy_jets(1000, 0, 4)
    tagger = wj.fit(
        [make_noisy_jets(500, 0.7, 1), make_noisy_jets(500, 0.3, 2)],
        [0.7, 0.3],
        features=["x", *(f"noise{k}" for k in range(20))],
        method=method,
        epochs=60,
        batch_size=100 if method == "cwola" else 10,
        validation=[(quarks, 1), (gluons, 0)],
        equalise_pt=False,
        holdout=0,
    )
    aucs = tagger.info["history"]["validation_auc"]
    kept = wj.roc_from_mixtures([tagger.score(quarks), tagger.score(gluons)], [1, 0])
    assert max(aucs) - aucs[-1] > 3 * kept.auc_error
    assert kept.auc > max(aucs) - kept.auc_error
    assert np.isclose(aucs, kept.auc, atol=1e-5).any()


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30), st.integers(1, 10))
def test_patience_counts_from_the_best_epoch(aucs, patience):
    history = {"validation_loss": sorted(aucs, reverse=True), "validation_auc": aucs}
    is_exhausted = max(aucs) in aucs[:-patience]
    assert is_finished(history, Schedule(100, 10, 0.1, patience)) == is_exhausted


@pytest.mark.parametrize(
    ("settings", "losses", "expected"),
    [
        ({}, [0.5], True),
        ({}, [0.5, 0.6, 0.49], True),
        ({}, [0.5, 0.6, 0.51], False),
        ({"anneal": True}, [0.5, 0.6, 0.51], True),
        ({"anneal": True}, [0.5, 0.6, 0.53], False),
        ({"keep_best": False}, [0.5, 0.9], True),
    ],
)
def test_which_epoch_is_kept(settings, losses, expected):
    schedule = Schedule(100, 10, 0.1, **settings)
    assert should_keep_last_epoch({"validation_loss": losses}, schedule, margin=0.02) == expected
