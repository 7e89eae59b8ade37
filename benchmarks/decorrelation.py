"""python -m benchmarks.decorrelation [JETS ...]: flatness and its cost, from labels on new jets.

By default, mixtures of 0.8 and 0.2 are drawn from Z + jet samples at the paper's settings. With
--train and --test, they are drawn from those labelled jets, such as samples with a detector.
"""

import argparse
from dataclasses import replace

import awkward as ak
import numpy as np

import weakjets as wj
from benchmarks.samples import draw_mixtures, load_quarks_and_gluons

FRACTIONS, COLUMNS = [0.8, 0.2], ["mass", "pt"]
TEST_JETS_PER_CLASS = 15_000


def load_classes(locations, split, jet_count):
    """Return the quark jets and the gluon jets."""
    if not locations:
        return load_quarks_and_gluons(split, jet_count)
    jets = wj.read_jets(locations)
    return [jets[jets.label == label] for label in (1, 0)]


def format_row(name, tagger, test):
    """Return the row of one tagger, whose flatness and rejection are measured on `test`."""
    scores, is_quark = tagger.score(test), np.asarray(test.label == 1)
    is_target = is_quark == (tagger.config.decorrelation_target == "quark")
    curve, cells = wj.roc(scores, test.label), [name]
    for efficiency in (0.5, 0.8):
        passes = (scores >= curve.working_point(efficiency).threshold)[is_target]
        for column in COLUMNS:
            quartiles = np.array_split(np.argsort(np.asarray(test[column])[is_target]), 4)
            rates = np.array([passes[rows].mean() for rows in quartiles])
            cells.append(f"{np.abs(rates - passes.mean()).max():.3f} ({np.ptp(rates):.3f})")
        rejection = curve.summarize().get_rejection(efficiency)
        cells.append(f"{rejection.value:.1f} ± {rejection.error:.1f}")
    return f"| {' | '.join(cells)} | {curve.auc:.3f} |"


def main():
    """Print a table of the largest deviation of a quartile (and their range), and the rejection."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[4000, 12_000, 40_000])
    parser.add_argument("--target", choices=["quark", "gluon"], default="quark")
    parser.add_argument("--train", nargs="+")
    parser.add_argument("--test", nargs="+")
    arguments = parser.parse_args()
    classes = load_classes(arguments.train, "train", max(arguments.sizes) // 2)
    test = ak.concatenate(load_classes(arguments.test, "test", TEST_JETS_PER_CLASS))
    print(f"Test jets: {np.bincount(np.asarray(test.label))[::-1]} quark and gluon")
    print("| Jets | 50%: mass | pT | Rejection | 80%: mass | pT | Rejection | AUC |")
    for size in arguments.sizes:
        mixtures = draw_mixtures(*classes, np.full(2, size // 2), FRACTIONS)
        unlabelled = [ak.without_field(jets, "label") for jets in mixtures]
        settings = {"decorrelate": COLUMNS, "decorrelation_target": arguments.target}
        tagger = wj.fit(unlabelled, FRACTIONS, **settings)
        print(format_row(f"{size:,}, before", replace(tagger, decorrelation=None), test))
        print(format_row(f"{size:,}, after", tagger, test), flush=True)


if __name__ == "__main__":
    main()
