"""Checks that refuse mixtures from which a tagger would not learn flavour."""

import re
from collections.abc import Sequence

import numpy as np

from weakjets.config.mixtures import MIN_JETS, GuardConfig
from weakjets.errors import TrainingFailed, WeakjetsError
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.samples.content import CONSTITUENT_COUNT, is_momentum_name
from weakjets.samples.sample import Sample

MAX_WEIGHT = 1e30
SWAP_SIGNIFICANCE = 3.0
_MULTIPLICITY_NAME = re.compile(r"(^|[_.])(n|num)_?(trk|track|const)|multiplicity", re.IGNORECASE)


def check_weight_range(sample: Sample) -> None:
    """Raise if the squares of the sample's finite weights could overflow."""
    largest = np.abs(sample.weights[np.isfinite(sample.weights)]).max(initial=0)
    if largest > MAX_WEIGHT:
        raise WeakjetsError(
            f"{sample.name} has a weight of {largest:g}; the limit is {MAX_WEIGHT:g}"
        )


def check_size(sample: Sample, split: str) -> None:
    """Raise if `sample` has too few jets in `split`, or if a few weights dominate them."""
    if len(sample) < MIN_JETS:
        raise WeakjetsError(
            f"{sample.name} has {len(sample)} usable jets in the {split} split, which is too few; "
            f"the minimum is {MIN_JETS}"
        )
    if sample.weights.sum() <= 0:
        raise WeakjetsError(
            f"the weights of {sample.name} sum to {sample.weights.sum():g} in the {split} split"
        )
    minimum = min(2 * MIN_JETS, len(sample) / 10)
    if sample.effective_size < minimum:
        raise WeakjetsError(
            f"the weights of {sample.name} leave an effective size of {sample.effective_size:.1f} "
            f"for its {len(sample)} jets in the {split} split; the minimum is {minimum:g}. The "
            f"largest weight is {np.abs(sample.weights).max():g}, and the median "
            f"{np.median(sample.weights):g}; remove the outliers, or add jets"
        )


def list_reweighted_columns(samples: Sequence[Sample], guards: GuardConfig) -> list[str]:
    """Return the columns to equalise, or raise if pT seems to be there under another name."""
    columns = list(guards.reweight_columns)
    if not guards.equalise_pt:
        return columns
    without_pt = [sample for sample in samples if "pt" not in sample.columns]
    if not without_pt:
        return list(dict.fromkeys(["pt", *columns]))
    if any(map(is_momentum_name, columns)):
        return columns
    if candidates := [n for s in without_pt for n in s.columns if is_momentum_name(n)]:
        raise WeakjetsError(
            f"{without_pt[0].name} has no column pt, but {candidates[0]!r} looks like one. Unless "
            "the pT spectra are equalised, a tagger learns pT and not flavour: name that column "
            f"pt in a column map, or list it in reweight_columns. If {candidates[0]!r} is not the "
            "jet's pT, set equalise_pt to false"
        )
    if len(without_pt) < len(samples):
        raise WeakjetsError(
            f"{without_pt[0].name} has no column pt, unlike the other samples, so the pT spectra "
            "cannot be equalised; supply it, or set equalise_pt to false"
        )
    return columns


def find_multiplicity_column(mixtures: MixtureSet, feature_columns: Sequence[str]) -> str | None:
    """Return the column that counts constituents or tracks, if all mixtures have one."""
    names = [CONSTITUENT_COUNT, *filter(_MULTIPLICITY_NAME.search, feature_columns)]
    return next(filter(mixtures.has_column, names), None)


def check_order(mixtures: MixtureSet, multiplicity_column: str) -> None:
    """Raise if the multiplicity rises with the quark fraction: gluon jets have more particles."""
    counts = mixtures.get_column(multiplicity_column)
    bins_by_sample = mixtures.compute_pt_bin_indices()
    bins = np.concatenate(bins_by_sample)
    weights = np.concatenate(
        [s.weights * s.effective_size / s.weights.sum() for s in mixtures.samples]
    )
    fractions = [row[b] for row, b in zip(mixtures.fractions.values, bins_by_sample, strict=True)]
    # The terms of the covariance between multiplicity and fraction, within each pT bin.
    terms, totals = weights, np.bincount(bins, weights).clip(min=1e-300)
    for values in (np.concatenate(counts), np.concatenate(fractions)):
        terms = terms * (values - (np.bincount(bins, weights * values) / totals)[bins])
    if terms.sum() <= SWAP_SIGNIFICANCE * np.linalg.norm(terms):
        return
    means = ", ".join(
        f"{np.average(count, weights=sample.weights):.1f} in {sample.name}"
        for count, sample in zip(counts, mixtures.samples, strict=True)
    )
    stated = "the fractions" if mixtures.fractions.is_known else "the samples (quark-rich first)"
    raise TrainingFailed(
        f"{stated} look swapped: the mean {multiplicity_column} is {means}, and the more "
        "quark-rich mixture should have fewer. This would train a gluon tagger. If the classes are "
        "not quarks and gluons, set check_order to false (--no-check-order)."
    )
