"""Per-jet values by name: the jets' own columns, or expressions of them."""

from collections.abc import Iterable

import awkward as ak
import numpy as np

from weakjets.config.sources import JET_KEYS
from weakjets.config.training import OBSERVABLES
from weakjets.errors import WeakjetsError, format_nearest_names
from weakjets.jets.expressions import convert_to_mask, evaluate_expression
from weakjets.jets.kinematics import Array
from weakjets.jets.ragged import Column, convert_awkward

CACHED = "cached_"  # prefix of the columns that the features stage computed ahead


def describe_missing_column(name: str, available: Iterable[str]) -> str:
    """Return the error message for a column `name` that is not among `available`."""
    reason = " and no constituents to compute it from" if name in OBSERVABLES else ""
    return (
        f"the jets have no column {name!r} of one number per jet{reason}. "
        f"Nearest: {format_nearest_names(name, available)}"
    )


def find_qualified_names(name: str, available: Iterable[str]) -> list[str]:
    """Return the dotted names that `name` abbreviates, as `PTD` does `Jet.PTD`."""
    return [candidate for candidate in available if candidate.endswith(f".{name}")]


def find_abbreviated_field(name: str, fields: Iterable[str]) -> str | None:
    """Return the one field of jets that `name` abbreviates. `phi` never stands for `met.phi`."""
    matches = [] if name in (*OBSERVABLES, *JET_KEYS) else find_qualified_names(name, fields)
    return matches[0] if len(matches) == 1 else None


class _FieldNamespace:
    """The fields of flat jets, as an expression's columns."""

    def __init__(self, jets: ak.Array) -> None:
        self._jets = jets

    def has_column(self, name: str) -> bool:
        return name in self._jets.fields

    def get_column(self, name: str) -> Column:
        fields = self._jets.fields
        field = name if name in fields else find_abbreviated_field(name, fields)
        if field is None:
            raise WeakjetsError(describe_missing_column(name, fields))
        column = convert_awkward(self._jets[field])
        if column is None:
            content = self._jets[field].type.content
            raise WeakjetsError(f"{name!r} is not one number per jet, but {content}")
        return column


def _evaluate_per_jet(jets: ak.Array, expression: str) -> Array:
    column = evaluate_expression(expression, _FieldNamespace(jets))
    if column.depth:
        raise WeakjetsError(
            f"{expression!r} is not one number per jet, but a list; take an element with [0]"
        )
    return np.broadcast_to(column.values, len(jets))


def get_column(jets: ak.Array, expression: str) -> Array:
    """Return one float64 per jet: the field named `expression`, else the expression's value."""
    return _evaluate_per_jet(jets, expression).astype(np.float64)


def apply_cut(jets: ak.Array, cut: str) -> Array:
    """Return which of the flat `jets` pass `cut`."""
    return convert_to_mask(_evaluate_per_jet(jets, cut))
