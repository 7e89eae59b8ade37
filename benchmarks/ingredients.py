"""The AUC of the recommended tagger without each of its ingredients, on validation jets."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import awkward as ak
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

import weakjets as wj
from benchmarks.samples import draw_mixtures, load_quarks_and_gluons
from benchmarks.timing import print_row
from weakjets.config.models import KINEMATIC_FEATURES
from weakjets.config.training import TrainingConfig
from weakjets.models import deep_set
from weakjets.models.registry import MODEL_SPECS
from weakjets.models.weight_files import WHITENING_NAME

FRACTIONS = [0.65, 0.35]


def override_whitening(fit_whitening):
    spec = replace(MODEL_SPECS["particles"], fit_standardisation=fit_whitening)
    return patch.dict(MODEL_SPECS, particles=spec)


def disable_features(*words):
    """Return a context in which the network ignores the features named with any of `words`."""
    indices = [k for k, name in enumerate(KINEMATIC_FEATURES) if any(w in name for w in words)]

    def fit_whitening(jets):
        values = jets.values.copy()
        values[:, indices] = 0
        weights = deep_set.fit_point_whitening(replace(jets, values=values))
        weights[WHITENING_NAME][indices] = 0
        return weights

    return override_whitening(fit_whitening)


def fit_diagonal_whitening(jets):
    mean, factor = deep_set.fit_point_standardisation(jets).values()
    return {"deep_set/mean": mean, WHITENING_NAME: np.diag(factor)}


def override_schedule(**changes):
    original = TrainingConfig.build_schedule
    return patch.object(
        TrainingConfig, "build_schedule", lambda *args: replace(original(*args), **changes)
    )


def score_with_trees(mixtures, jets):
    rich, poor, table = (np.stack([*wj.observables(j).values()], 1) for j in (*mixtures, jets))
    model = HistGradientBoostingClassifier(
        learning_rate=0.05, max_iter=500, max_depth=4, random_state=0
    )
    model.fit(np.concatenate([rich, poor]), np.repeat([1, 0], [len(rich), len(poor)]))
    return model.decision_function(table)


def main():
    pure = load_quarks_and_gluons("train", 50_000)
    validation = ak.concatenate(load_quarks_and_gluons("validation", 10_000))

    def print_auc(name, context=None, sizes=(50_000, 50_000), fractions=FRACTIONS, **settings):
        mixtures = draw_mixtures(*pure, np.array(sizes), fractions)
        with context or nullcontext():
            scores = wj.fit(mixtures, fractions, **settings).score(validation)
        # For `tracks_only`, a jet without tracks has no score.
        print_row(name, f"{wj.roc(np.nan_to_num(scores), validation.label).auc:.4f}")

    print_auc("The default")
    print_auc("Without types and charges", particle_types=False)
    print_auc("Without neighbourhood sums", disable_features("local", "narrow", "wide"))
    print_auc("Without the core and the local sums", disable_features("core", "local", "width"))
    print_auc("Without whitening", override_whitening(fit_diagonal_whitening))
    print_auc("Without annealing", override_schedule(anneal=False))
    print_auc("CWoLa's loss", method="cwola")
    print_auc("Tracks only", tracks_only=True)
    print_auc("Images", model="image_net")
    print_auc("Seven observables, network", model="dense")
    scores = score_with_trees(draw_mixtures(*pure, np.array([50_000] * 2), FRACTIONS), validation)
    print_row("Seven observables, boosted trees", f"{wj.roc(scores, validation.label).auc:.4f}")
    print_auc("5,000 jets, f = 0.8, 0.2", sizes=[2500, 2500], fractions=[0.8, 0.2])
    print_auc("50,000 and 5,000 jets, f = 0.37, 0.88", sizes=[50_000, 5000], fractions=[0.37, 0.88])
    bags = {"sizes": [5000] * 12, "fractions": np.linspace(0.21, 0.32, 12)}
    print_auc("Twelve bags of 5,000 jets, f = 0.21 to 0.32", **bags)
