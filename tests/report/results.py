"""Typed results for the reports to draw."""

import numpy as np

from tests.evaluation.toys import FRACTIONS, assess, build_mixtures, draw_columns
from weakjets.evaluation.tagger_info import TaggerInfo
from weakjets.io.provenance import Provenance


def make_performance(stated=FRACTIONS, size=1500, **options):
    columns = draw_columns(np.random.default_rng(0), size=size)
    return assess(build_mixtures(columns, stated), **options)


def make_info(losses=(0.7, 0.6)):
    return TaggerInfo(
        fractions=[[0.8], [0.2]],
        pt_bins=None,
        is_log_likelihood_ratio=True,
        training_range={},
        jets={"training": [900, 900]},
        effective_jets=[900, 900],
        schedule={"batch_size": 32},
        history={"loss": list(losses), "validation_loss": list(losses)},
        provenance=Provenance.record({"setting_of_training": 1}),
        sample_names=["a", "b"],
    )
