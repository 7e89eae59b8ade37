"""The efficiencies of a tagger's stored cuts on other jets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from weakjets.evaluation.curves import HEADLINE_EFFICIENCIES, RocSummary
from weakjets.evaluation.pt_dependence import (
    PtBinPerformance,
    PtDependentCut,
    find_bin_indices,
    get_edges,
)
from weakjets.evaluation.unmixing import Unmixing
from weakjets.evaluation.working_points import (
    EfficiencyTarget,
    WorkingPoint,
    measure_working_point,
)
from weakjets.jets.kinematics import Array
from weakjets.results import Result


@dataclass(frozen=True)
class StoredCuts(Result):
    """The stored cuts of one kind, measured on the evaluated jets in one range of pT.

    Attributes:
        kind: `global` for the cuts on all jets, `binned` for those of one stored pT bin, and
            `smooth` for the smooth function of pT in that bin.
        pt_min: The bin's lower edge in GeV; None for `global`.
        pt_max: The bin's upper edge in GeV; None for `global`.
        working_points: Each stored `threshold` and `target_efficiency`, with the efficiencies on
            these jets. For `smooth`, `threshold` is the mean over the jets.
    """

    kind: Literal["global", "binned", "smooth"]
    pt_min: float | None
    pt_max: float | None
    working_points: list[WorkingPoint]


def measure_global_cuts(stored: RocSummary, scores: Array, unmixing: Unmixing) -> StoredCuts:
    """Return the efficiencies of the listed working points of `stored`."""
    return StoredCuts("global", None, None, _measure_listed_points(stored, scores, unmixing))


def measure_pt_dependent_cuts(
    stored: Sequence[PtBinPerformance],
    measured: Sequence[PtBinPerformance],
    scores: Array,
    pt: Array,
    unmixing: Unmixing,
) -> list[StoredCuts]:
    """Return the efficiencies of the `stored` bins' cuts.

    Args:
        stored: The tagger's own curves in bins of pT.
        measured: These jets' curves in the same bins. A bin without a curve is left out.
        scores: One per jet.
        pt: One per jet.
        unmixing: The jets' unmixing.
    """
    targets = [EfficiencyTarget("quark", efficiency) for efficiency in HEADLINE_EFFICIENCIES]
    cuts = {target: PtDependentCut(stored, target, smooth=None) for target in targets}
    bin_indices = find_bin_indices(get_edges(stored), pt)
    binned, smooth = [], []
    for index, (pt_bin, measured_bin) in enumerate(zip(stored, measured, strict=True)):
        mask = bin_indices == index
        part = unmixing.select(mask)
        if pt_bin.roc is None or measured_bin.roc is None or part is None:
            continue
        points = _measure_listed_points(pt_bin.roc, scores[mask], part)
        binned.append(StoredCuts("binned", pt_bin.pt_min, pt_bin.pt_max, points))
        thresholds = {
            t: cut.compute_thresholds(pt[mask]) for t, cut in cuts.items() if cut.is_smooth
        }
        points = [
            measure_working_point(part, scores[mask] >= values, target, float(np.mean(values)))
            for target, values in thresholds.items()
        ]
        if points:
            smooth.append(StoredCuts("smooth", pt_bin.pt_min, pt_bin.pt_max, points))
    return binned + smooth


def _measure_listed_points(
    stored: RocSummary, scores: Array, unmixing: Unmixing
) -> list[WorkingPoint]:
    return [
        measure_working_point(
            unmixing,
            scores >= point.threshold,
            EfficiencyTarget("quark", point.target_efficiency),
            point.threshold,
        )
        for point in stored.working_points
    ]
