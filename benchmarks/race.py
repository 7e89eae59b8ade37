"""Time to an AUC of 0.855 at f₁ = 0.2: the default, against the paper's recipe in stock Keras."""

import itertools
import time

import awkward as ak
import numpy as np

import weakjets as wj
from benchmarks.samples import draw_mixtures, load_quarks_and_gluons
from benchmarks.stock_keras import compile_stock_cnn, standardise_images
from benchmarks.timing import print_row

TARGET_AUC, FRACTIONS, PATIENCE = 0.855, [0.8, 0.2], 4


def main():
    mixtures = draw_mixtures(
        *load_quarks_and_gluons("train", 50_000), np.array([50_000, 50_000]), FRACTIONS
    )
    test = ak.concatenate(load_quarks_and_gluons("test", 25_000))
    for epochs in itertools.count(1):
        start = time.perf_counter()
        tagger = wj.fit(mixtures, FRACTIONS, epochs=epochs, holdout=0)
        elapsed, auc = time.perf_counter() - start, wj.roc(tagger.score(test), test.label).auc
        if auc >= TARGET_AUC:
            print_row(f"Default, {epochs} epochs", f"AUC {auc:.4f} after {elapsed:.1f} s")
            break

    # Only the baseline's training is timed, and it stops on the test set.
    x, y, _, test_images = standardise_images(mixtures, [m[:1] for m in mixtures], test)
    model, elapsed, aucs = compile_stock_cnn("cwola"), 0, [0]
    while aucs[-1] < TARGET_AUC and len(aucs) - np.argmax(aucs) <= PATIENCE:
        start = time.perf_counter()
        model.fit(x, y, 400, verbose=0)
        elapsed += time.perf_counter() - start
        logits = model.predict(test_images, 400, verbose=0)
        aucs.append(wj.roc(logits[:, 1] - logits[:, 0], test.label).auc)
        print_row(
            f"Stock Keras, {len(aucs) - 1} epochs", f"AUC {aucs[-1]:.4f} after {elapsed:.0f} s"
        )
