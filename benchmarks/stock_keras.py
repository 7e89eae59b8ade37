"""The baselines, as a Keras user would write them: the paper's CNN, its losses, and a PFN."""

import awkward as ak
import numpy as np

import weakjets as wj
from weakjets.models.backend import keras, ops


def build_stock_cnn(activation="elu"):
    layers = [keras.Input((33, 33, 1))]
    for size in (8, 4, 4):
        layers += [
            keras.layers.Conv2D(
                32, size, activation=activation, kernel_initializer="variance_scaling"
            ),
            keras.layers.MaxPooling2D(2),
            keras.layers.SpatialDropout2D(0.1),
        ]
    head = [keras.layers.Dense(128, activation), keras.layers.Dropout(0.1), keras.layers.Dense(2)]
    return keras.Sequential([*layers, keras.layers.Flatten(), *head])


def compute_weak_cross_entropy(fractions, logits):
    """Return LLP's loss for a batch whose even and odd rows come from two mixtures."""
    quark = ops.softmax(logits)[:, 1]
    means = ops.stack([ops.mean(quark[0::2]), ops.mean(quark[1::2])])
    return 2 * keras.losses.binary_crossentropy(ops.reshape(fractions[:2], (2,)), means)


def compile_stock_cnn(method):
    model = build_stock_cnn()
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", compute_weak_cross_entropy if method == "llp" else cross_entropy)
    return model


def interleave_images(mixtures):
    """Return the shuffled images of two mixtures in alternating rows, and 1 or 0 for each row."""
    rng = np.random.default_rng(0)
    images = np.stack([rng.permutation(wj.jet_images(jets)) for jets in mixtures], axis=1)
    return images.reshape(-1, 33, 33, 1), np.tile([1, 0], len(images))


def standardise_images(training, validation, test):
    """Return the training images, their classes, that pair for validation, and the test images."""
    (x, y), (validation_x, validation_y) = map(interleave_images, (training, validation))
    mean, std = x.mean(axis=0), x.std(axis=0) + 1e-5
    test_x = wj.jet_images(test)[..., None]
    x, validation_x, test_x = ((images - mean) / std for images in (x, validation_x, test_x))
    return x, y, (validation_x, validation_y), test_x


def build_stock_pfn():
    """Return a particle flow network in the sizes of EnergyFlow's example."""
    particles = keras.Input((None, 4))
    hidden = particles
    for size in (100, 100, 128):
        hidden = keras.layers.TimeDistributed(keras.layers.Dense(size, "relu"))(hidden)
    mask = ops.cast(ops.any(ops.not_equal(particles, 0), axis=-1), "float32")
    hidden = keras.layers.Dot(1)([mask, hidden])
    for size in (100, 100, 100):
        hidden = keras.layers.Dense(size, "relu")(hidden)
    return keras.Model(particles, keras.layers.Dense(2, "softmax")(hidden))


def pad_particles(jets):
    """Return the input of `build_stock_pfn`, padded to the longest of `jets`."""
    width = int(ak.max(ak.num(jets.constituents)))
    lists = (jets.constituents[name] for name in ("pt", "rapidity", "phi", "charge"))
    padded = [ak.fill_none(ak.pad_none(x, width, clip=True), 0).to_numpy() for x in lists]
    return np.stack(padded, axis=2).astype(np.float32)
