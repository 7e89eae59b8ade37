"""The paper's CNN on simulated jets, at a size for a CPU."""

import awkward as ak
import numpy as np

from benchmarks.paper_cnn import FRACTIONS, measure_both_fits
from benchmarks.samples import draw_mixtures, load_quarks_and_gluons
from benchmarks.timing import print_comparison, print_row

JET_COUNT, EPOCHS = 40_000, 6


def main():
    sizes = np.array([JET_COUNT // 2, JET_COUNT // 2, 2000, 2000])
    mixtures = draw_mixtures(*load_quarks_and_gluons("train", 25_000), sizes, FRACTIONS * 2)
    test = ak.concatenate(load_quarks_and_gluons("test", 5000))
    for method, pair in measure_both_fits(mixtures[:2], mixtures[2:], test, EPOCHS).items():
        print_comparison(
            f"Paper CNN, {method}", "images / s", *(JET_COUNT * EPOCHS / m.seconds for m in pair)
        )
        print_comparison(
            "  once compiled", "images / s", *(JET_COUNT / m.epoch_seconds for m in pair)
        )
        print_row(f"  its AUC after {EPOCHS} epochs", " | ".join(f"{m.auc:.3f}" for m in pair))
