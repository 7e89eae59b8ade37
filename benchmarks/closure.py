"""How often the closure tests withhold right results, and wrong ones, on Pythia jets.

The jets are divided into two halves. One tagger is trained on the first half for each distortion
and pair of true fractions, and all cases of that row draw their mixtures from the second half.
`python -m benchmarks.closure tune` exchanges the halves and the seeds; the tests' limits may be
chosen only on that.
"""

import sys
import warnings
from dataclasses import dataclass, replace
from functools import cache

import awkward as ak
import numpy as np
import pandas as pd

import weakjets as wj
from benchmarks.samples import load_quarks_and_gluons, make_shards
from weakjets.evaluation.curves import RocCurve
from weakjets.evaluation.performance import assess_performance
from weakjets.evaluation.unmixing import Unmixing
from weakjets.jets.identity import hash_to_unit_interval
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.mixtures.reweighting import equalise_mixtures
from weakjets.samples.building import build_sample

FAR, NEAR, NATURAL, EQUAL = (0.8, 0.2), (0.6, 0.4), (0.88, 0.37), (0.5, 0.5)
HOLDOUTS = (0.1, 0.3)
MIN_AUC_EXCESS, MIN_EXCESS_SIGNIFICANCE = 0.05, 3


@dataclass(frozen=True)
class Distortion:
    """The mean number of soft particles to add to each jet, and the fraction of tracks to drop."""

    soft_count: float = 0
    track_loss: float = 0


CLEAN = Distortion()


@dataclass(frozen=True)
class Scenario:
    """A row of the table. Each tuple has an entry per mixture, the most quark-rich first."""

    group: str
    true: tuple[float, ...]
    stated: tuple[float, ...] | None = None
    distortions: tuple[Distortion, ...] = (CLEAN, CLEAN, CLEAN)
    variation: str = ""
    case_count: int = 10

    def describe(self):
        parts = [f"true {self.true}", self.variation]
        if self.stated:
            parts.append(f"stated {self.stated}")
        for index, distortion in enumerate(self.distortions):
            if distortion.soft_count:
                parts.append(f"{distortion.soft_count:g} soft in mixture {index}")
            if distortion.track_loss:
                parts.append(f"{distortion.track_loss:.0%} of tracks lost in mixture {index}")
        return ", ".join(filter(None, parts))


def list_scenarios():
    clean = [Scenario("clean", true) for true in (FAR, NEAR, NATURAL, (0.8, 0.5, 0.2))]
    clean += [
        Scenario("clean", true, variation=variation)
        for true, variation in [
            (FAR, "weights"),
            (NATURAL, "two equal jets per event"),
            (FAR, "fraction errors"),
            ((0.8, 0.5, 0.2), "fraction errors"),
            (FAR, "unknown fractions"),
        ]
    ]
    clean.append(Scenario("clean", FAR, distortions=(Distortion(soft_count=4),) * 2))
    scenarios = [replace(scenario, case_count=20) for scenario in clean]
    for true, *counts in [(FAR, 0, 1), (FAR, 0, 2), (FAR, 2, 0), (NEAR, 0, 1)]:
        distortions = tuple(map(Distortion, counts))
        scenarios.append(Scenario("soft particles", true, distortions=distortions))
    scenarios.append(Scenario("soft particles", EQUAL, FAR, (CLEAN, Distortion(3))))
    for true, loss in [(FAR, 0.05), (FAR, 0.1), (NEAR, 0.02), (NEAR, 0.05)]:
        distortions = (Distortion(track_loss=loss), CLEAN)
        scenarios.append(Scenario("track loss", true, distortions=distortions))
    wrong_fractions = {
        FAR: [(0.75, 0.25), (0.7, 0.2), (0.8, 0.3), (0.7, 0.3), (0.6, 0.2)],
        NEAR: [(0.58, 0.42), (0.55, 0.45)],
        NATURAL: [(0.8, 0.37), (0.88, 0.5), (0.8, 0.45)],
    }
    for true, all_stated in wrong_fractions.items():
        scenarios += [Scenario("wrong fractions", true, stated) for stated in all_stated]
    return scenarios


def distort_jets(jets, distortion, rng):
    """Return `jets` with pile-up-like particles in their cones, or without some of their tracks."""
    particles = jets.constituents
    is_lost = rng.random(ak.sum(ak.num(particles))) < distortion.track_loss
    particles = particles[~(ak.unflatten(is_lost, ak.num(particles)) & (particles.charge != 0))]
    counts = rng.poisson(distortion.soft_count, len(jets))
    size = counts.sum()
    radius, angle = 0.4 * np.sqrt(rng.random(size)), rng.uniform(-np.pi, np.pi, size)
    charge = rng.choice([-1, 0, 1], size, p=[0.25, 0.5, 0.25])
    phi = np.repeat(jets.phi.to_numpy(), counts) + radius * np.sin(angle)
    fields = {
        "pt": rng.gamma(2, 0.35, size),
        "rapidity": np.repeat(jets.rapidity.to_numpy(), counts) + radius * np.cos(angle),
        "phi": (phi + np.pi) % (2 * np.pi) - np.pi,
        "mass": 0.14 * np.abs(charge),
        "pdg_id": np.where(charge, 211 * charge, 22),
        "charge": charge,
    }
    merged = {
        name: ak.concatenate([particles[name], ak.unflatten(values, counts)], axis=1)
        for name, values in fields.items()
    }
    return ak.with_field(jets, ak.zip(merged), "constituents")


class ClosureStudy:
    """The jets, taggers and cases of one of the two assignments of the halves."""

    def __init__(self, is_tuning):
        self.seed = int(is_tuning)
        parts = [*load_quarks_and_gluons("train", 20_000), *load_quarks_and_gluons("test", 5000)]
        jets = ak.concatenate(parts)
        self.halves = {"training": jets[self.seed :: 2], "cases": jets[1 - self.seed :: 2]}
        self.get_sample, self.get_scores = cache(self._build_sample), cache(self._compute_scores)
        self.get_tagger = cache(self._train_tagger)

    def _build_sample(self, half, distortion):
        rng = np.random.default_rng([self.seed, half == "training"])
        return build_sample(distort_jets(self.halves[half], distortion, rng), half)

    def _train_tagger(self, true, stated, distortions):
        samples = [self.get_sample("training", distortion) for distortion in distortions]
        masks = draw_masks(samples[0], true, np.random.default_rng(self.seed))
        mixtures = {f"mixture {n}": samples[n].select(mask) for n, mask in enumerate(masks)}
        return wj.fit(mixtures, stated, seed=self.seed, holdout=0, check_order=False)

    def _compute_scores(self, true, stated, distortions):
        """Return one tagger's scores for all jets of the cases, under each of `distortions`."""
        tagger = self.get_tagger(true, stated, distortions)
        return {d: tagger.score_sample(self.get_sample("cases", d)) for d in set(distortions)}

    def run_case(self, scenario, index):
        """Return the outcome of one random draw of the scenario's mixtures."""
        rng = np.random.default_rng([self.seed, index, *scenario.describe().encode()])
        # Wrong fractions hardly change a tagger, so undistorted rows share those of FAR and NEAR.
        trained = scenario.true if scenario.true in (NEAR, EQUAL) else FAR
        scores = self.get_scores(
            trained, FAR if trained == EQUAL else trained, scenario.distortions[:2]
        )
        samples = [
            self.get_sample("cases", distortion).assign_columns(score=scores[distortion])
            for distortion in scenario.distortions[: len(scenario.true)]
        ]
        masks = draw_masks(samples[0], scenario.true, rng)
        samples = [sample.select(mask) for sample, mask in zip(samples, masks, strict=True)]
        mixtures = apply_variation(scenario, samples, rng)
        return {"group": scenario.group, "scenario": scenario.describe()} | assess_case(
            mixtures, index
        )

    def run_natural_cases(self):
        """Yield cases of Z + jet against dijets, which differ in their choice of unseen jets."""
        tagger, samples = self.get_tagger(FAR, FAR, (CLEAN, CLEAN)), []
        for process in ("z_jet", "dijet"):
            jets = wj.read_jets([path for _, path in make_shards(process, "train", 5000)])
            sample = build_sample(jets[jets.label >= 0], process)
            samples.append(sample.assign_columns(score=tagger.score_sample(sample)))
        fractions = [sample.get_column("label").mean() for sample in samples]
        mixtures = MixtureSet(tuple(samples), QuarkFractions.parse(fractions, 2))
        for index in range(10):
            yield {"group": "natural", "scenario": "Z + jet and dijets"} | assess_case(
                mixtures, index
            )


def assess_case(mixtures, index):
    """Return what `mixtures` give with and without the closure tests."""
    holdout = HOLDOUTS[index % len(HOLDOUTS)]
    is_unseen = [hash_to_unit_interval(s.event_ids, index) < holdout for s in mixtures.samples]
    unseen = equalise_mixtures(mixtures.select(is_unseen), ["pt"])
    control = equalise_mixtures(mixtures.select(~mask for mask in is_unseen), ["pt"])
    performance = assess_performance(unseen, unseen.get_column("score"), control=[control])
    curve = RocCurve(np.concatenate(unseen.get_column("score")), Unmixing.from_mixtures(unseen))
    truth = wj.roc(*(np.concatenate(mixtures.get_column(name)) for name in ("score", "label")))
    excess = curve.auc - truth.auc
    return {
        "true_auc": truth.auc,
        "unchecked_auc": curve.auc,
        "is_too_high": excess > max(MIN_AUC_EXCESS, MIN_EXCESS_SIGNIFICANCE * curve.auc_error),
        "is_withheld": performance.verdict is not None,
        "failed": " ".join(t.name for t in performance.closure_tests if t.status == "failed"),
    }


def draw_masks(sample, fractions, rng):
    """Return the largest disjoint mixtures of equal size that `sample` has jets for."""
    labels = sample.get_column("label")
    class_fractions = {1: np.array(fractions), 0: 1 - np.array(fractions)}
    size = min((labels == label).sum() / values.sum() for label, values in class_fractions.items())
    masks = np.zeros((len(fractions), len(sample)), bool)
    for label, values in class_fractions.items():
        rows = rng.permutation(np.flatnonzero(labels == label))
        ends = np.cumsum(np.floor(size * values).astype(int))
        for mask, chosen in zip(masks, np.split(rows, ends), strict=False):
            mask[chosen] = True
    return masks


def apply_variation(scenario, samples, rng):
    """Return `samples` as mixtures, with the scenario's weights, events and stated fractions."""
    stated, errors = scenario.stated or scenario.true, None
    if scenario.variation == "weights":
        samples = [s.assign_columns(weight=rng.normal(1, 1, len(s))) for s in samples]
    elif scenario.variation == "two equal jets per event":
        samples = [repeat_jets(sample) for sample in samples]
    elif scenario.variation == "fraction errors":
        stated, errors = rng.normal(stated, 0.03), 0.03
    elif scenario.variation == "unknown fractions":
        stated = None
    return MixtureSet(tuple(samples), QuarkFractions.parse(stated, len(samples), None, errors))


def repeat_jets(sample):
    columns = {name: np.repeat(values, 2) for name, values in sample.columns.items()}
    return replace(sample, columns=columns, store_rows=np.repeat(sample.store_rows, 2))


def tabulate_cases(cases, key):
    """Return the counts and mean AUCs for each value of the column `key`."""
    cases = cases.assign(is_caught=cases.is_too_high & cases.is_withheld)
    return cases.groupby(key, sort=False).agg(
        cases=("is_withheld", "size"),
        withheld=("is_withheld", "sum"),
        too_high=("is_too_high", "sum"),
        too_high_and_withheld=("is_caught", "sum"),
        true_auc=("true_auc", "mean"),
        unchecked_auc=("unchecked_auc", "mean"),
        failed=("failed", lambda names: " ".join(sorted(set(" ".join(names).split())))),
    )


def main(is_tuning=False):
    warnings.simplefilter("ignore", wj.WeakjetsWarning)
    study = ClosureStudy(is_tuning)
    rows = [study.run_case(s, index) for s in list_scenarios() for index in range(s.case_count)]
    cases = pd.DataFrame([*rows, *study.run_natural_cases()])
    for key in ("scenario", "group"):
        print(tabulate_cases(cases, key).round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] == ["tune"])
