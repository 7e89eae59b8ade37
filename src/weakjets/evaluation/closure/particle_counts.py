"""Per-jet counts of soft and hard, and of charged and neutral, constituents."""

from collections.abc import Sequence
from dataclasses import replace

import awkward as ak
import numpy as np

from weakjets.evaluation.observables import compute_axis_distances
from weakjets.jets import kinematics as kin
from weakjets.jets.constituents import Constituents
from weakjets.jets.kinematics import Array
from weakjets.samples.sample import Sample

# A particle is soft below both: this pT in GeV, and this fraction of its jet's summed pT.
MAX_SOFT_PT, MAX_SOFT_PT_FRACTION = 2.0, 0.01
# Distances from the jet axis. Nothing beyond OUTER_RADIUS counts, so that wide jets compare.
CORE_RADIUS, OUTER_RADIUS = 0.2, 0.4
REGIONS = ("hard", "soft_core", "soft_wide")
CHARGES = ("neutral", "charged")
COUNT_NAMES = tuple(f"{region}_{charge}" for region in REGIONS for charge in CHARGES)
# The summaries that scores are regressed on.
REGRESSOR_NAMES = (*COUNT_NAMES, "ptd", "width")


def summarize_particles(samples: Sequence[Sample]) -> dict[str, Array]:
    """Return per-jet summaries of the constituents of all `samples`, end to end.

    The keys are `COUNT_NAMES`; `ptd` and `width`, of the hard particles; `soft_distance_sum` and
    `hard_distance_sum`; and `n` and `pt_sum`, of all particles. Without charges or ids, every
    particle counts as neutral. The result is empty unless all samples have constituents with a pT
    and a direction.
    """
    if not all(sample.has_constituents for sample in samples):
        return {}
    ends = np.cumsum([len(sample) for sample in samples])
    blocks, positions = [], []
    # The splits of a mixture share a store, whose blocks may be on disk: each is read only once.
    for store in dict.fromkeys(sample.constituents for sample in samples):
        indices = [index for index, sample in enumerate(samples) if sample.constituents is store]
        merged, order = _merge_samples([samples[index] for index in indices])
        ranges = [np.arange(ends[index] - len(samples[index]), ends[index]) for index in indices]
        positions.append(np.concatenate(ranges)[order])
        for jets in merged.iterate_blocks():
            if not {"pt", "rapidity", "phi"} <= set(jets["constituents"].fields):
                return {}
            blocks.append(_summarize_block(jets))
    order = np.argsort(np.concatenate(positions))
    return {name: np.concatenate([block[name] for block in blocks])[order] for name in blocks[0]}


def _merge_samples(samples: Sequence[Sample]) -> tuple[Sample, Array]:
    """Return the jets of `samples` in the order of their common store, and that permutation."""
    rows = np.concatenate([sample.store_rows for sample in samples])
    order = np.argsort(rows, kind="stable")
    columns = {
        name: np.concatenate([sample.columns[name] for sample in samples])[order]
        for name in ("rapidity", "phi")
        if all(name in sample.columns for sample in samples)
    }
    return replace(samples[0], columns=columns, store_rows=rows[order]), order


def _summarize_block(jets: ak.Array) -> dict[str, Array]:
    particles = Constituents(jets)
    jet_indices = kin.compute_parent_indices(particles.counts)

    def sum_by_jet(values: Array) -> Array:
        return np.bincount(jet_indices, values, len(jets))

    # A tagger of per-jet columns may accept jets whose constituents are invalid.
    pt = np.where(np.isfinite(particles.pt), particles.pt, 0)
    pt_sum, distance = sum_by_jet(pt), compute_axis_distances(particles)
    is_soft = pt < np.minimum(MAX_SOFT_PT, MAX_SOFT_PT_FRACTION * pt_sum)[jet_indices]
    is_counted = distance < OUTER_RADIUS
    has_charges = particles.has("charge") or particles.has("pdg_id")
    is_charged = particles.charge() != 0 if has_charges else False

    size = len(COUNT_NAMES)
    categories = 2 * is_soft * (1 + (distance > CORE_RADIUS)) + is_charged
    counts = np.bincount(jet_indices * size + categories, is_counted, len(jets) * size)
    hard_pt = np.where(is_counted & ~is_soft, pt, 0)
    hard_pt_sum = np.maximum(sum_by_jet(hard_pt), 1e-300)
    return dict(zip(COUNT_NAMES, counts.reshape(-1, size).T, strict=True)) | {
        "ptd": np.sqrt(sum_by_jet(hard_pt**2)) / hard_pt_sum,
        "width": sum_by_jet(hard_pt * np.where(is_counted, distance, 0)) / hard_pt_sum,
        "soft_distance_sum": sum_by_jet(np.where(is_counted & is_soft, distance, 0)),
        "hard_distance_sum": sum_by_jet(np.where(is_counted & ~is_soft, distance, 0)),
        "n": particles.counts,
        "pt_sum": pt_sum,
    }
