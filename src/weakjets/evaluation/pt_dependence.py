"""Curves in bins of pT, and working points that depend on pT."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from weakjets.errors import WeakjetsError, WeakjetsWarning
from weakjets.evaluation.curves import RocSummary
from weakjets.evaluation.unmixing import FLAVOURS, combine_errors
from weakjets.evaluation.working_points import EfficiencyTarget, PtWorkingPoints, WorkingPoint
from weakjets.jets.kinematics import Array
from weakjets.results import Result

MAX_PT_BIN_COUNT = 8
MIN_JETS_PER_PT_BIN = 1000
MIN_PT_BIN_SIGNIFICANCE = 8.0
MAX_POLYNOMIAL_DEGREE = 3
# If one step of the score holds more of a flavour, a threshold cannot vary smoothly.
MAX_SMOOTH_TIE_FRACTION = 0.02


@dataclass(frozen=True)
class PtBinPerformance(Result):
    """The curve in one bin of pT.

    Attributes:
        pt_min: The lower edge in GeV, inclusive.
        pt_max: The upper edge in GeV, inclusive only in the last bin.
        pt_mean: The geometric mean of the jets' pT in GeV.
        roc: The curve; None if `verdict` is set.
        verdict: Why this bin has no curve.
    """

    pt_min: float
    pt_max: float
    pt_mean: float
    roc: RocSummary | None
    verdict: str | None = None


def choose_pt_edges(pt: Array, pt_range: tuple[float, float], significance: float) -> Array:
    """Return bin edges over `pt_range`, such that the jets of each bin separate clearly.

    Args:
        pt: The pT of the unseen jets.
        pt_range: The lowest and highest pT of all jets.
        significance: The separation of all unseen jets together.
    """
    ordered = np.sort(pt)
    logarithms = np.log(ordered.clip(min=1e-9))
    # Halfway between equal numbers of jets and equal widths in log pT, to resolve a falling tail.
    positions = np.linspace(0, 1, len(pt))
    positions += (logarithms - logarithms[0]) / max(np.ptp(logarithms), 1e-9)
    candidates = np.searchsorted(positions, np.linspace(0, positions[-1], MAX_PT_BIN_COUNT + 1))
    min_count = max(MIN_JETS_PER_PT_BIN, len(pt) * (MIN_PT_BIN_SIGNIFICANCE / significance) ** 2)
    inner_edges, end = [], len(pt)
    for start in candidates[-2:0:-1]:
        if min(start, end - start) >= min_count:
            inner_edges.append(float(f"{ordered[start]:.3g}"))
            end = start
    # Rounding outwards includes the jets between the selection's edge and the most extreme jet.
    steps = 10.0 ** (np.floor(np.log10(np.clip(pt_range, 1e-9, None))) - 2)
    low = round(np.floor(pt_range[0] / steps[0]) * steps[0], 9)
    high = round(np.ceil(pt_range[1] / steps[1]) * steps[1], 9)
    return np.array([low, *sorted({edge for edge in inner_edges if low < edge < high}), high])


def find_bin_indices(edges: Array, pt: Array) -> Array:
    """Return the bin of each `pt`, and -1 outside `edges`. The last bin includes its upper edge."""
    indices = np.searchsorted(edges[1:-1], pt, side="right")
    return np.where((pt >= edges[0]) & (pt <= edges[-1]), indices, -1)


def get_edges(bins: Sequence[PtBinPerformance]) -> Array:
    """Return the edges of the adjacent `bins`."""
    return np.array([bins[0].pt_min, *(pt_bin.pt_max for pt_bin in bins)])


class PtDependentCut:
    """One target's working point as a function of pT: a linear combination of those in bins.

    Args:
        bins: The curves in bins of pT.
        target: The requested efficiency.
        smooth: Whether to fit a polynomial in log pT, or to take each bin's own cut. None fits
            unless the scores are tied.
    """

    def __init__(
        self, bins: Sequence[PtBinPerformance], target: EfficiencyTarget, smooth: bool | None
    ) -> None:
        if not bins:
            raise WeakjetsError("pt was given, but the tagger was measured on jets without pt")
        self._bins, self._target, self._edges = bins, target, get_edges(bins)
        self._curves = [pt_bin.roc for pt_bin in bins if pt_bin.roc is not None]
        self._points = [curve.find_working_point(target) for curve in self._curves]
        self._is_measured = np.array([pt_bin.roc is not None for pt_bin in bins])
        has_ties = any(_has_ties(curve) for curve in self._curves)
        if smooth and has_ties:
            raise WeakjetsError(
                "smooth = True needs a continuous score, and this tagger's scores are tied"
            )
        self.is_smooth = smooth is not False and not has_ties and len(self._points) > 1
        if self.is_smooth:
            self._fit_polynomial()

    def get_point(self, pt: float) -> WorkingPoint:
        """Return the working point at one `pt`."""
        index = int(find_bin_indices(self._edges, np.array(pt)))
        if index < 0:
            raise WeakjetsError(
                f"pt = {pt:g} GeV is outside the tagger's pT bins, which span "
                f"{self._edges[0]:g} to {self._edges[-1]:g} GeV"
            )
        if not self._is_measured[index]:
            raise WeakjetsError(
                f"there is no working point at pt = {pt:g} GeV: {self._bins[index].verdict}"
            )
        if not self.is_smooth:
            return self._points[self._is_measured[:index].sum()]
        factors = self._compute_factors(np.array([pt]))[0]
        return WorkingPoint.from_efficiencies(
            self._target,
            factors @ self._collect("threshold"),
            [factors @ self._collect(f"{flavour}_efficiency") for flavour in FLAVOURS],
            [self._propagate_errors(factors, flavour) for flavour in FLAVOURS],
            np.max([curve.cuts.jet_weights for curve in self._curves], axis=0),
        )

    def get_points(self, pt: Any) -> PtWorkingPoints:
        """Return the working point at each of `pt`, a NumPy or awkward array of any shape."""
        flat_pt = _flatten_pt(pt)
        factors = self._compute_factors(flat_pt)
        columns = {"threshold": factors @ self._collect("threshold")}
        for flavour in FLAVOURS:
            name = f"{flavour}_efficiency"
            columns[name] = factors @ self._collect(name)
            columns[f"{name}_error"] = combine_errors(self._propagate_errors(factors, flavour))
        other = f"{FLAVOURS[1 - self._target.flavour_index]}_efficiency"
        efficiency, error = columns[other], columns[f"{other}_error"]
        columns["rejection"] = 1 / np.where(efficiency > 2 * error, efficiency, np.nan)
        columns["rejection_error"] = error * columns["rejection"] ** 2
        has_point = self._find_measured(flat_pt)
        if missing_count := int((~has_point & ~np.isnan(flat_pt)).sum()):
            warnings.warn(
                f"{missing_count} of {len(flat_pt)} values of pt lie outside the tagger's measured "
                f"pT bins ({self._edges[0]:g} to {self._edges[-1]:g} GeV); their threshold is NaN",
                WeakjetsWarning,
                stacklevel=4,
            )
        shaped = {
            name: _reshape_like(np.where(has_point, values, np.nan), pt)
            for name, values in columns.items()
        }
        return PtWorkingPoints(self._target.flavour, self._target.efficiency, **shaped)

    def compute_thresholds(self, pt: Array) -> Array:
        """Return the threshold at each of the flat `pt`, and NaN where there is none."""
        thresholds = self._compute_factors(pt) @ self._collect("threshold")
        return np.where(self._find_measured(pt), thresholds, np.nan)

    def describe_polynomial(self) -> dict[str, Any]:
        """Return the smooth threshold as Σ coefficients[k] × ln(pt / pt_reference)^k."""
        coefficients = self._projection @ self._collect("threshold")
        return {"pt_reference": self._pt_reference, "coefficients": coefficients.tolist()}

    def _collect(self, name: str) -> Array:
        return np.array([point[name] for point in self._points])

    def _find_measured(self, pt: Array) -> Array:
        indices = find_bin_indices(self._edges, pt)
        return (indices >= 0) & self._is_measured[indices]

    def _fit_polynomial(self) -> None:
        """Fit the bins' thresholds, with the degree that minimises Akaike's criterion."""
        pt = np.array(
            [pt_bin.pt_mean for pt_bin in itertools.compress(self._bins, self._is_measured)]
        )
        self._pt_reference = float(np.exp(np.log(pt).mean()))
        other = FLAVOURS[1 - self._target.flavour_index]
        series = [
            (self._collect("threshold"), self._estimate_threshold_errors()),
            (self._collect(f"{other}_efficiency"), self._collect(f"{other}_efficiency_error")),
        ]
        precisions = 1 / series[0][1]
        fits = []
        for term_count in range(2, min(MAX_POLYNOMIAL_DEGREE + 1, len(pt)) + 1):
            design = np.vander(np.log(pt / self._pt_reference), term_count, increasing=True)
            projection = np.linalg.pinv(design * precisions[:, None]) * precisions
            pulls = [(y - design @ projection @ y) / errors.clip(min=1e-9) for y, errors in series]
            fits.append((np.square(pulls).sum() + 2 * len(series) * term_count, projection))
        self._projection = min(fits, key=lambda fit: fit[0])[1]

    def _estimate_threshold_errors(self) -> Array:
        """Return each bin's efficiency error, divided by the density of scores at the cut."""
        window = np.clip(self._target.fraction_above + np.array([-0.05, 0.05]), 0.01, 0.99)
        errors = []
        for curve, point in zip(self._curves, self._points, strict=True):
            efficiencies = np.sort(curve.cuts.efficiencies[self._target.flavour_index])
            tight, loose = np.interp(window, efficiencies, curve.cuts.thresholds)
            by_source = point[f"{self._target.flavour}_efficiency_errors"]
            error = by_source.get("statistics", combine_errors(by_source))
            errors.append(error * (tight - loose) / (window[1] - window[0]))
        return np.clip(errors, 1e-9, None)

    def _compute_factors(self, pt: Array) -> Array:
        """Return jets × measured bins: the factor of each bin's working point at each `pt`."""
        if not self.is_smooth:
            factors = np.eye(len(self._bins))[:, self._is_measured]
            return factors[find_bin_indices(self._edges, pt)]
        logarithms = np.log(pt.clip(self._edges[0], self._edges[-1]).clip(min=1e-9))
        logarithms -= np.log(self._pt_reference)
        return np.vander(logarithms, len(self._projection), increasing=True) @ self._projection

    def _propagate_errors(self, factors: Array, flavour: str) -> dict[str, Array]:
        """Return errors by source. Those of the fractions are common to all bins."""
        by_bin = [point[f"{flavour}_efficiency_errors"] for point in self._points]
        errors = {}
        for source in by_bin[0] if by_bin else ():
            values = np.array([by_source[source] for by_source in by_bin])
            if source in ("statistics", "total"):
                errors[source] = np.sqrt(factors**2 @ values**2)
            else:
                errors[source] = np.abs(factors @ values)
        return errors


def _has_ties(curve: RocSummary) -> bool:
    is_single_score = np.diff(curve.cuts.score_ranks) == 1
    steps = np.diff(curve.cuts.efficiencies, axis=1)[:, is_single_score]
    min_steps = np.maximum(MAX_SMOOTH_TIE_FRACTION, 10 * np.array(curve.cuts.jet_weights))
    return bool((steps > min_steps[:, None]).any())


def _flatten_pt(pt: Any) -> Array:
    """Return all of `pt` as float64, with NaN for a missing or masked value."""
    try:
        if isinstance(pt, ak.Array):
            return np.asarray(ak.ravel(ak.fill_none(pt, np.nan)), np.float64)
        return np.ma.filled(np.ma.asarray(pt, np.float64), np.nan).ravel()
    except (TypeError, ValueError):
        raise WeakjetsError(f"pt = {pt!r:.80} must be a number or an array of numbers") from None


def _reshape_like(values: Array, template: Any) -> Any:
    if not isinstance(template, ak.Array):
        return values.reshape(np.shape(template))
    shaped = values
    for axis in range(template.ndim - 1, 0, -1):
        shaped = ak.unflatten(shaped, ak.ravel(ak.fill_none(ak.num(template, axis=axis), 0)))
    return shaped
