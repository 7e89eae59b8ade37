"""AUC of the recommended taggers: 100,000 jets in all, tested on 50,000 from other seeds."""

import time

import awkward as ak
import numpy as np

import weakjets as wj
from benchmarks.samples import draw_mixtures, load_quarks_and_gluons
from benchmarks.timing import print_row

MIXTURE_SIZES = np.array([50_000, 50_000])


def main(models=("particles", "image_net")):
    pure, test = (
        load_quarks_and_gluons("train", 50_000),
        ak.concatenate(load_quarks_and_gluons("test", 25_000)),
    )
    for model in models:
        for f1 in (0.2, 0.4):
            aucs, times, pulls = [], [], []
            for seed in range(3):
                mixtures, start = (
                    draw_mixtures(*pure, MIXTURE_SIZES, [f1, 1 - f1], seed),
                    time.perf_counter(),
                )
                tagger = wj.fit(mixtures, [f1, 1 - f1], model=model, seed=seed)
                times.append(time.perf_counter() - start)
                curve, label_free = (
                    wj.roc(tagger.score(test), test.label),
                    tagger.performance["roc"],
                )
                aucs.append(curve.auc)
                pulls.append((label_free["auc"] - curve.auc) / label_free["auc_error"])
            print_row(
                f"{model}, f₁ = {f1}",
                f"{np.median(aucs):.4f} ± {curve.auc_error:.4f} | {np.round(aucs, 4)} | "
                f"label-free pulls {np.round(pulls, 1)} | {np.median(times):.0f} s",
            )
