"""The paper's CNN through `wj.fit`, against the same network in stock Keras on ready arrays."""

import time
from dataclasses import dataclass

import numpy as np

import weakjets as wj
from benchmarks.stock_keras import compile_stock_cnn, standardise_images
from weakjets.models.backend import keras

FRACTIONS = [0.8, 0.2]


@dataclass
class FitMeasurement:
    seconds: float
    epoch_seconds: float
    auc: float


class EpochTimer(keras.callbacks.Callback):
    def __init__(self):
        self.timestamps = [time.perf_counter()]

    def on_epoch_end(self, epoch, logs=None):
        self.timestamps.append(time.perf_counter())


def measure_both_fits(training, validation, test, epochs):
    """Return, for CWoLa and LLP, the `FitMeasurement` of `wj.fit` and that of stock Keras."""
    images = standardise_images(training, validation, test)
    # This compiles the CPU's kernels, which are then kept on disk, and loads the GPU's libraries.
    wj.fit(validation, FRACTIONS, model="paper_cnn", epochs=1, batch_size=100, holdout=0)
    compile_stock_cnn("cwola").fit(*images[2], 100, verbose=0)
    return {
        method: (
            measure_own_fit(method, training, validation, test, epochs),
            measure_stock_fit(method, images, test.label, epochs),
        )
        for method in ("cwola", "llp")
    }


def measure_own_fit(method, training, validation, test, epochs):
    start = time.perf_counter()
    tagger = wj.fit(
        training,
        FRACTIONS,
        model="paper_cnn",
        method=method,
        epochs=epochs,
        patience=epochs,
        validation=list(zip(validation, FRACTIONS, strict=True)),
        holdout=0,
    )
    seconds = time.perf_counter() - start
    auc = wj.roc(tagger.score(test), test.label).auc
    return FitMeasurement(seconds, np.median(tagger.info.history["seconds"]), auc)


def measure_stock_fit(method, images, test_labels, epochs):
    x, y, (validation_x, validation_y), test_x = images
    is_llp, model = method == "llp", compile_stock_cnn(method)
    if is_llp:
        y, validation_y = np.where(y, *FRACTIONS), np.where(validation_y, *FRACTIONS)
    timer = EpochTimer()
    model.fit(
        x,
        y,
        8000 if is_llp else 400,
        epochs,
        verbose=0,
        callbacks=[timer],
        validation_data=(validation_x, validation_y),
        shuffle=not is_llp,
    )
    epoch_seconds = np.diff(timer.timestamps)
    logits = model.predict(test_x, 400, verbose=0)
    auc = wj.roc(logits[:, 1] - logits[:, 0], test_labels).auc
    return FitMeasurement(epoch_seconds.sum(), np.median(epoch_seconds), auc)
