"""The one path from split mixtures to jets that are fit to train or measure on."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import awkward as ak
import numpy as np

from weakjets.config.base import Split
from weakjets.config.mixtures import GuardConfig
from weakjets.errors import WeakjetsError, WeakjetsWarning
from weakjets.jets.constituents import Constituents
from weakjets.jets.kinematics import Array
from weakjets.mixtures import validation
from weakjets.mixtures.cut_flows import DISTINCT_STEP, USABLE_STEP, compute_excluded_fraction
from weakjets.mixtures.duplicates import find_duplicates
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.mixtures.reweighting import equalise_mixtures
from weakjets.mixtures.splitting import MixtureSplits, list_samples
from weakjets.progress import log
from weakjets.samples.content import summarise_constituents
from weakjets.samples.inputs import INVALID_VALUE, TaggerInputs
from weakjets.samples.sample import Sample

# Leaving out more could change a mixture's quark fraction noticeably.
MAX_UNUSABLE_FRACTION = 0.05


@dataclass(frozen=True)
class PreparedMixtures:
    """The result of `prepare_mixtures`.

    Attributes:
        splits: The usable, distinct and reweighted jets of each split.
        guards: The guards that ran, each with a description of what it did.
    """

    splits: MixtureSplits
    guards: dict[str, str]


def prepare_mixtures(
    splits: MixtureSplits,
    inputs: TaggerInputs,
    guards: GuardConfig,
    separate_splits: Collection[Split] = (),
) -> PreparedMixtures:
    """Remove unusable and repeated jets, reweight the rest, and run the guards.

    A split's result never depends on a later split, so the test jets cannot influence a training.

    Args:
        splits: The mixtures of each split. The order is checked in the first.
        inputs: What the tagger reads from a jet.
        guards: Which guards to run.
        separate_splits: The splits that the user supplied as samples of their own.
    """
    samples = [_add_missing_pt(sample) for sample in list_samples(splits)]
    columns = validation.list_reweighted_columns(samples, guards)
    usable = _remove_unusable_jets(samples, inputs, columns)
    feature_columns = inputs.features.column_names
    duplicates = find_duplicates(_replace_samples(splits, usable), feature_columns, separate_splits)
    if duplicate_count := sum(int(mask.sum()) for mask in duplicates):
        message = f"{duplicate_count} jets or their events occur twice; the copies are left out"
        warnings.warn(message, WeakjetsWarning, stacklevel=2)
    distinct = [s.select(~mask, DISTINCT_STEP) for s, mask in zip(usable, duplicates, strict=True)]

    prepared = {}
    for split, mixtures in _replace_samples(splits, distinct).items():
        _check_sizes(mixtures, split)
        mixtures.compute_pt_bin_indices()  # raises for a jet outside the bins
        equalised = equalise_mixtures(mixtures, columns)
        _check_sizes(equalised, split)
        excluded = tuple(map(compute_excluded_fraction, equalised.samples))
        prepared[split] = replace(equalised, excluded_weight_fractions=excluded)

    record = {"duplicates": "removed repeated jets and events"}
    if columns:
        record["equalise"] = f"reweighted the mixtures to one distribution in {', '.join(columns)}"
    elif guards.equalise_pt:
        log.warning("these jets have no pt column, so their pT spectra cannot be equalised")
    first = next(iter(prepared.values()))
    multiplicity = validation.find_multiplicity_column(first, feature_columns)
    if guards.check_order and multiplicity:
        validation.check_order(first, multiplicity)
        record["check_order"] = f"checked the order of the fractions against {multiplicity}"
    return PreparedMixtures(prepared, record)


def _replace_samples(splits: MixtureSplits, samples: Iterable[Sample]) -> MixtureSplits:
    """Return `splits` with other `samples`, which are in the order of `list_samples`."""
    remaining = iter(samples)
    return {
        split: mixtures.replace_samples([next(remaining) for _ in mixtures.samples])
        for split, mixtures in splits.items()
    }


def _check_sizes(mixtures: MixtureSet, split: Split) -> None:
    for sample in mixtures.samples:
        validation.check_size(sample, split)


def _add_missing_pt(sample: Sample) -> Sample:
    """Return `sample` with the scalar sum of its constituents' pT as `pt`, if it has none."""

    def sum_pt(jets: ak.Array) -> dict[str, Array]:
        particles = Constituents(jets)
        return {"pt": particles.sums(particles.pt)}

    if "pt" in sample.columns or not sample.has_constituents:
        return sample
    return sample.assign_block_columns(sum_pt)


def _remove_unusable_jets(
    samples: Sequence[Sample], inputs: TaggerInputs, reweighted_columns: Sequence[str]
) -> list[Sample]:
    """Return the usable jets of `samples`. The splits of one mixture are counted together."""
    usable = []
    jet_counts: Counter[str] = Counter()
    reasons: dict[str, Counter[str]] = {}
    for sample in samples:
        validation.check_weight_range(sample)
        sample, masks = _scan_sample(sample, inputs)
        is_usable = ~np.any(list(masks.values()), axis=0)
        for name in ("weight", *({"pt"} & sample.columns.keys()), *reweighted_columns):
            masks[INVALID_VALUE] |= is_usable & ~np.isfinite(sample.get_column(name))
        jet_counts[sample.name] += len(sample)
        counts = {reason: int(mask.sum()) for reason, mask in masks.items()}
        reasons.setdefault(sample.name, Counter()).update(counts)
        usable.append(sample.select(is_usable & ~masks[INVALID_VALUE], USABLE_STEP))
    for name, jet_count in jet_counts.items():
        _report_unusable_jets(name, jet_count, +reasons[name])
    return usable


def _scan_sample(sample: Sample, inputs: TaggerInputs) -> tuple[Sample, dict[str, Array]]:
    """Return `sample` with its constituent columns, and a mask for each reason to drop a jet."""
    masks: list[dict[str, Array]] = []

    def scan_block(jets: ak.Array) -> dict[str, Array]:
        particles = Constituents(jets) if sample.has_constituents else None
        masks.append(inputs.find_unusable_jets(jets, particles))
        return summarise_constituents(particles) if particles else {}

    try:
        scanned = sample.assign_block_columns(scan_block)
    except WeakjetsError as error:
        raise WeakjetsError(f"{sample.name}: {error}") from None
    return scanned, {key: np.concatenate([block[key] for block in masks]) for key in masks[0]}


def _report_unusable_jets(name: str, jet_count: int, reasons: Counter[str]) -> None:
    if not jet_count:
        raise WeakjetsError(f"{name} has no jets")
    if not reasons:
        return
    message = f"{reasons.total()} of the {jet_count} jets in {name} have {'; or '.join(reasons)}"
    if reasons.total() > MAX_UNUSABLE_FRACTION * jet_count:
        raise WeakjetsError(f"{message}; cut them, and state the fraction after that cut")
    warnings.warn(f"{message}, and are left out", WeakjetsWarning, stacklevel=2)
