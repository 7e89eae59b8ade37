"""Recognising a jet by its content, and judging whether some columns are fine enough for that."""

import re
from collections.abc import Sequence

import numpy as np

from weakjets.jets.constituents import Constituents
from weakjets.jets.identity import hash_columns
from weakjets.jets.kinematics import Array
from weakjets.samples.sample import Sample

CONSTITUENT_COUNT = "constituent_count"
# These depend neither on the energy scale nor on the order of the constituents.
CONSTITUENT_COLUMNS = (CONSTITUENT_COUNT, "constituent_phi_sum", "constituent_phi_square_sum")
# Columns identify jets if a new jet equals one of the known jets with less than this probability.
MAX_FALSE_MATCH_RATE = 0.01
_ESTIMATE_JET_COUNT = 50_000
_COARSE_COLLISION_RATE = 1e-3


def summarise_constituents(particles: Constituents) -> dict[str, Array]:
    """Return the `CONSTITUENT_COLUMNS` of the jets that `particles` belong to."""
    with np.errstate(invalid="ignore"):
        sums = particles.counts, particles.sums(particles.phi), particles.sums(particles.phi**2)
    return {n: v.astype(np.float32) for n, v in zip(CONSTITUENT_COLUMNS, sums, strict=True)}


def add_constituent_columns(sample: Sample) -> Sample:
    """Return `sample` with the `CONSTITUENT_COLUMNS`, if it has constituents."""
    if not sample.has_constituents or CONSTITUENT_COUNT in sample.columns:
        return sample
    return sample.assign_block_columns(lambda jets: summarise_constituents(Constituents(jets)))


def is_momentum_name(name: str) -> bool:
    """Return whether a column `name`, such as `AK4_pt` or `jetPt`, suggests a jet's pT."""
    words = re.sub(r"(?<=[a-z0-9])(?=P[tT])", "_", name).lower()
    return re.search(r"(^|[^a-z]|jet|^j)p_?t(?![a-z]|\d{3})", words) is not None


def list_direction_columns(samples: Sequence[Sample]) -> list[str]:
    """Return those of η (else rapidity) and φ that all `samples` have."""
    names = list_common_columns(samples, ("eta", "rapidity", "phi"))
    # Rapidity may have been computed from η, and then changes with the energy scale.
    return [name for name in names if name != "rapidity" or "eta" not in names]


def list_content_columns(samples: Sequence[Sample], feature_columns: Sequence[str]) -> list[str]:
    """Return the columns that describe the jets of all `samples` themselves."""
    names = ("pt", *list_direction_columns(samples), *feature_columns, *CONSTITUENT_COLUMNS)
    return list_common_columns(samples, names)


def list_common_columns(samples: Sequence[Sample], names: Sequence[str]) -> list[str]:
    """Return those of `names` that all `samples` have, once each."""
    return [name for name in dict.fromkeys(names) if all(name in s.columns for s in samples)]


def hash_content(columns: Sequence[Array]) -> Array:
    """Return a 64-bit hash of each row of `columns`, at the float32 precision of most files."""
    with np.errstate(over="ignore"):
        return hash_columns([values.astype(np.float32).view(np.uint32) for values in columns])


def estimate_collision_rate(samples: Sequence[Sample], names: Sequence[str]) -> float:
    """Return the probability that two different jets of `samples` agree in all columns `names`.

    Copies of one jet do not raise the estimate, which is what lets it reveal them.
    """
    if not names:
        return 1.0
    stride = sum(map(len, samples)) // _ESTIMATE_JET_COUNT + 1
    columns = [np.concatenate([s.columns[name][::stride] for s in samples]) for name in names]
    distinct_rows = np.unique(hash_content(columns), return_index=True)[1]
    rates = np.array([_estimate_column_rate(values[distinct_rows]) for values in columns])
    # Coarse columns, such as counts, tend to be correlated, so they count for half.
    return float(np.where(rates > _COARSE_COLLISION_RATE, np.sqrt(rates), rates).prod())


def _estimate_column_rate(values: Array) -> float:
    """Return the greater of the observed collision rate and the one that the resolution implies."""
    levels, counts = np.unique(values[np.isfinite(values)].astype(np.float32), return_counts=True)
    if len(levels) < 2:
        return 1.0
    observed = (counts * (counts - 1.0)).sum() / (len(values) * (len(values) - 1.0))
    resolution = max(np.diff(levels).min(), np.spacing(np.median(np.abs(levels))))
    low, high = np.quantile(levels.astype(np.float64), [0.25, 0.75])
    return float(min(max(observed, resolution / (2 * (high - low))), 1))
