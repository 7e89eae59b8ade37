"""The values of a per-jet or per-particle observable in a sample."""

from collections.abc import Callable, Iterator
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.distributions import PARTICLE_PREFIX
from weakjets.config.training import OBSERVABLES
from weakjets.errors import WeakjetsError
from weakjets.jets import kinematics as kin
from weakjets.jets.constituents import Constituents
from weakjets.jets.kinematics import Array
from weakjets.jets.substructure import observables
from weakjets.samples.sample import Sample

Observable = str | Callable[[ak.Array], Any]
# The values end to end and, for a per-particle observable, their number in each jet.
ObservableValues = tuple[Array, Array | None]


def iterate_observable(sample: Sample, observable: Observable) -> Iterator[ObservableValues]:
    """Yield the values of `observable` block by block. A sample's own column takes precedence."""
    if isinstance(observable, str):
        needs_constituents = observable in OBSERVABLES or observable.startswith(PARTICLE_PREFIX)
        if observable in sample.columns or not needs_constituents:
            yield sample.get_column(observable), None
            return
        if not sample.has_constituents:
            raise WeakjetsError(
                f"observable = {observable!r} needs constituents, but in {sample.name} "
                f"{sample.missing_constituents_reason}"
            )
    for jets in sample.iterate_blocks():
        if not isinstance(observable, str):
            yield _convert_result(observable(jets), len(jets))
        elif observable in OBSERVABLES:
            yield observables(jets, names=[observable])[observable].astype(np.float64), None
        else:
            particles = Constituents(jets)
            name = observable.removeprefix(PARTICLE_PREFIX)
            yield _compute_particle_values(particles, name), particles.counts


def compute_axis_distances(particles: Constituents) -> Array:
    """Return each particle's distance from its jet's axis, in rapidity and φ."""
    rapidity, phi = particles.axis()
    delta_phi = kin.wrap_angle(particles.phi - particles.spread(phi))
    return np.sqrt((particles.rapidity - particles.spread(rapidity)) ** 2 + delta_phi**2)


def _compute_particle_values(particles: Constituents, name: str) -> Array:
    if name == "z":
        return particles.pt / particles.spread(particles.sums(particles.pt))
    if name == "delta_r":
        return compute_axis_distances(particles)
    return particles.column(name)


def _convert_result(result: Any, jet_count: int) -> ObservableValues:
    array = ak.Array(result) if hasattr(result, "__len__") else ak.Array([])
    if len(array) != jet_count or array.ndim > 2 or array.fields:
        raise WeakjetsError(
            f"observable returned {array.type} for {jet_count} jets; expected one number, or one "
            "list of numbers, per jet"
        )
    if array.ndim == 1:
        return np.asarray(ak.fill_none(array, np.nan), np.float64), None
    array = ak.drop_none(ak.fill_none(array, [], axis=0))
    return kin.flatten_to_numpy(array, np.float64), kin.get_list_lengths(array)
