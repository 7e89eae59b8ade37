"""Variations of the simulated jets' inputs: columns, the energy scale and track loss."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial

import awkward as ak
import numpy as np

from weakjets.config.expressions import find_column_names
from weakjets.config.scale_factors import VariationConfig
from weakjets.errors import WeakjetsError
from weakjets.jets.constituents import Constituents
from weakjets.jets.identity import hash_columns
from weakjets.jets.table import CACHED, describe_missing_column, get_column

JetTransform = Callable[[ak.Array], ak.Array]
_MOMENTUM_FIELDS = ("pt", "mass", "px", "py", "pz", "E")


def list_transforms(variation: VariationConfig) -> list[JetTransform]:
    """Return a function for each member of `variation` that changes the jets' inputs."""
    if error := variation.energy_scale_error:
        return [partial(scale_momenta, factor=factor) for factor in (1 + error, 1 - error)]
    if variation.track_loss:
        return [partial(remove_tracks, probability=variation.track_loss)]
    return [partial(replace_columns, replacements=mapping) for mapping in variation.columns]


def replace_columns(jets: ak.Array, replacements: Mapping[str, str]) -> ak.Array:
    """Return `jets` with each column in `replacements` set to its expression's values."""
    varied = jets
    for name, expression in replacements.items():
        if name not in jets.fields:
            raise WeakjetsError(describe_missing_column(name, jets.fields))
        varied = ak.with_field(varied, get_column(jets, expression), name)
    return _update_expressions(varied, replacements)


def scale_momenta(jets: ak.Array, factor: float) -> ak.Array:
    """Return `jets` with their momenta, and their constituents', multiplied by `factor`."""
    varied = _update_expressions(_scale_fields(jets, factor), _MOMENTUM_FIELDS)
    if "constituents" not in jets.fields:
        return varied
    return _replace_constituents(varied, _scale_fields(jets["constituents"], factor))


def remove_tracks(jets: ak.Array, probability: float) -> ak.Array:
    """Return `jets` without a fraction `probability` of their charged constituents.

    The choice is a hash of each particle, so it does not depend on the chunks. The jets' own
    momenta stay, because a calorimeter still measures the particle.
    """
    particles = Constituents(jets)
    hashes = hash_columns(
        [particles.spread(np.asarray(jets["event_id"]))]
        + [values.astype(np.float32).view(np.uint32) for values in (particles.pt, particles.phi)]
    )
    is_lost = (particles.charge() != 0) & (hashes < np.uint64(probability * 2**64))
    is_kept = ak.unflatten(~is_lost, particles.counts)
    return _replace_constituents(jets, jets["constituents"][is_kept])


def list_expression_terms(names: Iterable[str]) -> list[str]:
    """Return the columns that the expressions among `names` are computed from."""
    terms = []
    for name in names:
        # A column's own name need not be a valid expression.
        with suppress(WeakjetsError):
            terms += [term for term in find_column_names(name) if term != name]
    return terms


def _update_expressions(jets: ak.Array, changed_names: Iterable[str]) -> ak.Array:
    """Return `jets` with each field that is an expression of a changed column computed again."""
    for name in jets.fields:
        terms = set(list_expression_terms([name]))
        if terms.intersection(changed_names) and terms <= set(jets.fields):
            jets = ak.with_field(jets, get_column(ak.without_field(jets, name), name), name)
    return jets


def _scale_fields(records: ak.Array, factor: float) -> ak.Array:
    for name in _MOMENTUM_FIELDS:
        if name in records.fields:
            records = ak.with_field(records, records[name] * factor, name)
    return records


def _replace_constituents(jets: ak.Array, constituents: ak.Array) -> ak.Array:
    """Return `jets` with other `constituents`, and without the features cached from the old."""
    names = [name for name in jets.fields if not name.startswith(CACHED)]
    return ak.with_field(jets[names], constituents, "constituents")
