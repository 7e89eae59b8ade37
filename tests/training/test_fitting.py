from dataclasses import replace

import awkward as ak
import numpy as np
import pytest

from tests.training.helpers import (
    assert_same_weights,
    build_mixture_set,
    make_toy_mixtures,
    train_replicas,
)
from weakjets.errors import WeakjetsError
from weakjets.models.backend import keras, ops
from weakjets.models.layers import build_dense, initialise_zeros
from weakjets.models.registry import MODEL_SPECS, ModelSpec
from weakjets.training import execution, loop
from weakjets.training.fitting import Replica
from weakjets.training.train_step import get_train_step

pytestmark = pytest.mark.xdist_group("learning")
POINTS = ak.Array({"x": [-1.0, 0.0, 1.0]})


@pytest.fixture(scope="module")
def splits():
    return make_toy_mixtures(1000, 1), make_toy_mixtures(400, 3)


class UpdateCounter(keras.layers.Layer):
    """Has a non-trainable weight that training changes, like batch normalisation."""

    def __init__(self):
        super().__init__(name="counter")
        self.count = self.add_weight((), initialise_zeros, trainable=False, name="count")

    def call(self, values, training=False):
        if training:
            self.count.assign(self.count + 1)
        return values * 1.0

    def compute_output_shape(self, shape):
        return shape


def build_custom_model(architecture, random):
    """Return a model with no layer named `head`, which starts as a gluon tagger."""
    table = keras.Input((1,))
    dense = build_dense("linear", 1, 1, lambda shape, dtype: np.full(shape, -1, "f4"))
    return keras.Model(table, ops.sigmoid(dense(UpdateCounter()(table))) * 8 - 4)


@pytest.fixture
def custom_model(monkeypatch):
    monkeypatch.setitem(MODEL_SPECS, "dense", ModelSpec(build_custom_model))
    get_train_step.cache_clear()
    yield
    get_train_step.cache_clear()


def test_the_best_epoch_restores_non_trainable_weights(splits, custom_model):
    # The validation mixtures are swapped, so each epoch is worse than the one before.
    swapped = splits[1].replace_samples(splits[1].samples[::-1])
    settings = {"epochs": 4, "batch_size": 100, "learning_rate": 0.02}
    [result] = train_replicas(splits[0], swapped, features="x", **settings)
    assert result.best_epoch == 1
    assert result.network.weights["counter/count"] == 20


def test_llp_orients_any_model(splits, custom_model):
    settings = {"method": "llp", "epochs": 1, "learning_rate": 1e-6}
    [result] = train_replicas(*splits, features="x", **settings)
    assert result.network.weights["linear/kernel"] < 0
    assert (np.diff(result.network.compute_logits(POINTS)) > 0).all()


def test_masks_equal_selected_mixtures(splits):
    mixtures = splits[0]
    is_validation = [np.arange(count) % 4 == 0 for count in mixtures.jet_counts]
    is_training = [~mask for mask in is_validation]
    replicas = [Replica(0), Replica(7, is_training, is_validation)]
    _, masked = train_replicas(mixtures, mixtures, replicas, features="x", epochs=2)
    selected = mixtures.select(is_training), mixtures.select(is_validation)
    [expected] = train_replicas(*selected, [Replica(7)], features="x", epochs=2)
    assert_same_weights(masked.network, expected.network)
    assert masked.history["validation_loss"] == expected.history["validation_loss"]


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ([np.ones(1000, bool), np.ones(5, bool)], r"masks have \[1000, 5\] entries"),
        ([np.ones(1000, bool), np.zeros(1000, bool)], r"leaves 0 jets of samples\[1\]"),
    ],
)
def test_invalid_masks_are_refused(splits, masks, message):
    with pytest.raises(WeakjetsError, match=message):
        train_replicas(*splits, [Replica(0, masks)], features="x")


def test_an_initial_network_is_kept_only_if_it_is_significantly_better(splits):
    [parent] = train_replicas(*splits, features="x", epochs=1, learning_rate=2e-4)
    options = {"initial_network": parent.network}
    shifted = make_toy_mixtures(1000, 5, [0.95, 0.3])
    [improved] = train_replicas(shifted, splits[1], options=options, features="x", epochs=3)
    assert improved.best_epoch > 0
    for name in ("standardisation/mean", "standardisation/factor"):
        assert improved.network.weights[name] == parent.network.weights[name]

    swapped = shifted.replace_samples(shifted.samples[::-1])
    [kept] = train_replicas(swapped, splits[1], options=options, features="x", epochs=3)
    assert kept.best_epoch == 0
    assert kept.network.checksum == parent.network.checksum != improved.network.checksum
    with pytest.raises(WeakjetsError, match=r"initial tagger has features = \('x',\)"):
        train_replicas(*splits, options=options, features="pt")


def test_interrupted_replicas_resume_to_the_same_result(splits, tmp_path, monkeypatch):
    arguments = *splits, [Replica(0), Replica(1)]
    options, save = {"checkpoint": tmp_path / "checkpoint.npz"}, loop.Checkpoint.save

    def save_and_interrupt(checkpoint, runs):
        save(checkpoint, runs)
        if runs[0].epoch_count == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.Checkpoint, "save", save_and_interrupt)
        train_replicas(*arguments, options, features="x", epochs=4)
    resumed = train_replicas(*arguments, options, features="x", epochs=4)
    uninterrupted = train_replicas(*arguments, features="x", epochs=4)
    for actual, expected in zip(resumed, uninterrupted, strict=True):
        assert actual.resumed_seconds > 0
        assert_same_weights(actual.network, expected.network)
    other_training, _ = train_replicas(*arguments, options, features="x", epochs=3)
    assert other_training.resumed_seconds == 0


def test_chunks_give_the_gradient_of_the_whole_batch(splits, monkeypatch):
    settings = {"model": "dery", "features": "x", "loss": "wce", "epochs": 3}
    [expected] = train_replicas(*splits, **settings)
    monkeypatch.setitem(MODEL_SPECS, "dery", replace(MODEL_SPECS["dery"], cpu_chunk_size=70))
    get_train_step.cache_clear()
    [actual] = train_replicas(*splits, **settings)
    get_train_step.cache_clear()
    assert_same_weights(actual.network, expected.network, tolerance=1e-5)


def test_a_memory_mapped_dataset_trains_on_sorted_jets(mixtures, monkeypatch):
    by_flavour = [jets[ak.argsort(jets.label)] for jets in mixtures]
    splits = [
        build_mixture_set([jets[rows] for jets in by_flavour]) for rows in (np.s_[::2], np.s_[1::2])
    ]
    [resident] = train_replicas(*splits, epochs=3, batch_size=100)
    strategy = replace(execution.CPU_STRATEGY, max_resident_bytes=1000)
    monkeypatch.setattr(execution, "get_strategy", lambda: strategy)
    [mapped] = train_replicas(*splits, epochs=3, batch_size=100)
    assert mapped.network.checksum != resident.network.checksum
    losses = [result.history["validation_loss"][-1] for result in (mapped, resident)]
    assert losses[0] == pytest.approx(losses[1], rel=0.05)
