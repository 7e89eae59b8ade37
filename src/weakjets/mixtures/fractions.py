"""The quark fractions of a set of mixtures, with their errors and pT bins."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from weakjets.config.mixtures import FractionsConfig
from weakjets.errors import WeakjetsError
from weakjets.jets.kinematics import Array


@dataclass(frozen=True, eq=False)
class QuarkFractions:
    """Validated quark fractions.

    Attributes:
        values: Mixtures × pT bins; one column if the fractions do not depend on pT.
        errors: Their standard deviations, in the same shape. A mixture's bins vary together.
        correlation: The correlation between the errors of any two mixtures.
        pt_bins: Edges in GeV for the columns of `values` and for working points, or None.
        is_known: False if the fractions were not given; `values` then only orders the mixtures.
    """

    values: Array
    errors: Array
    correlation: float
    pt_bins: Array | None
    is_known: bool

    @classmethod
    def parse(
        cls,
        fractions: Any,
        mixture_count: int,
        pt_bins: Any = None,
        fraction_errors: Any = None,
        fraction_correlation: float = 0.0,
    ) -> Self:
        """Validate the user's values. `fractions=None` means most quark-rich first."""
        if mixture_count < 2:
            raise WeakjetsError(f"at least two mixtures are needed, not {mixture_count}")
        is_known = fractions is not None
        values = _parse_values(
            fractions if is_known else np.linspace(1, 0, mixture_count), mixture_count
        )
        if not -1 / (mixture_count - 1) <= fraction_correlation <= 1:
            raise WeakjetsError(
                f"fraction_correlation = {fraction_correlation} must lie in "
                f"[{-1 / (mixture_count - 1):.3g}, 1] for {mixture_count} mixtures"
            )
        errors = _parse_errors(fraction_errors, values.shape)
        edges = _parse_edges(pt_bins, values.shape[1])
        return cls(values, errors, float(fraction_correlation), edges, is_known)

    @classmethod
    def from_config(cls, config: FractionsConfig, mixture_count: int) -> Self:
        """Validate the fractions in `config` for `mixture_count` mixtures."""
        return cls.parse(
            config.fractions,
            mixture_count,
            config.pt_bins,
            config.fraction_errors,
            config.fraction_correlation,
        )

    @property
    def depends_on_pt(self) -> bool:
        """Whether each mixture has a fraction per pT bin."""
        return self.values.shape[1] > 1


def _parse_numbers(value: Any, parameter: str) -> Array:
    try:
        return np.array(value, np.float64, ndmin=1)
    except (TypeError, ValueError):
        raise WeakjetsError(f"{parameter} = {value!r} is not a table of numbers") from None


def _parse_values(fractions: Any, mixture_count: int) -> Array:
    values = _parse_numbers(fractions, "fractions")
    if len(values) != mixture_count:
        raise WeakjetsError(f"there are {mixture_count} mixtures, but {len(values)} fractions")
    if not ((values >= 0) & (values <= 1)).all():
        raise WeakjetsError(f"fractions = {values.tolist()} must lie in [0, 1]")
    if (np.ptp(values, axis=0) == 0).any():
        raise WeakjetsError(f"fractions = {values.tolist()} are all equal; two must differ")
    return values.reshape(mixture_count, -1)


def _parse_errors(fraction_errors: Any, shape: tuple[int, ...]) -> Array:
    errors = _parse_numbers(0.0 if fraction_errors is None else fraction_errors, "fraction_errors")
    has_shape = len(errors) in (1, shape[0]) and errors[0].size in (1, shape[1])
    if not has_shape or not ((errors >= 0) & (errors < 1)).all():
        raise WeakjetsError(
            f"fraction_errors = {errors.tolist()}: give one, or one per mixture, in [0, 1)"
        )
    return np.broadcast_to(errors.reshape(len(errors), -1), shape)


def _parse_edges(pt_bins: Any, bin_count: int) -> Array | None:
    edges = None if pt_bins is None else _parse_numbers(pt_bins, "pt_bins")
    if edges is not None and (edges.ndim > 1 or len(edges) < 2 or not (np.diff(edges) > 0).all()):
        raise WeakjetsError(f"pt_bins = {edges.tolist()} must be two or more increasing edges")
    if bin_count > 1 and (edges is None or len(edges) != bin_count + 1):
        raise WeakjetsError(
            f"{bin_count} fractions per mixture need pt_bins with {bin_count + 1} edges"
        )
    return edges
