"""Anti-kt jets from FastJet."""

from typing import Any

import awkward as ak
import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.jets import kinematics as kin
from weakjets.jets.kinematics import Array

COMPONENTS = ("px", "py", "pz", "E")


def cluster(
    particles: ak.Array, radius: float = 0.4, min_pt: float = 5.0, *, constituents: bool = True
) -> ak.Array:
    """Cluster events × (px, py, pz, E) into events × jets, hardest first.

    Constituents keep all the particles' fields, and gain pt, rapidity, phi and mass.
    A missing event has no jets, and a missing particle is left out.
    """
    import fastjet  # Slow to load, and most readers never cluster.

    if not 0 < radius < 1000:
        raise WeakjetsError(f"radius must be positive and below 1000, not {radius}")
    counts, columns = _flatten_particles(ak.Array(particles))
    # FastJet reads the buffers and ignores any slicing or reordering laid over them.
    momenta = kin.build_ragged_records({name: columns[name] for name in COMPONENTS}, counts)
    sequence = fastjet.ClusterSequence(
        momenta, fastjet.JetDefinition(fastjet.antikt_algorithm, radius)
    )
    inclusive_jets = sequence.inclusive_jets(min_pt)
    jets_per_event = kin.get_list_lengths(inclusive_jets)
    event = kin.compute_parent_indices(jets_per_event)
    jets: dict[str, Any] = {name: kin.flatten_to_numpy(inclusive_jets[name]) for name in COMPONENTS}
    jets |= kin.compute_jet_axis(*jets.values())
    order = np.lexsort((-jets["pt"], event))
    jets = {name: column[order] for name, column in jets.items()}
    if constituents:
        members = ak.flatten(sequence.constituent_index(min_pt))[order]
        sizes = kin.get_list_lengths(members)
        rows = kin.flatten_to_numpy(members, np.int64) + np.repeat(
            kin.compute_start_offsets(counts)[event], sizes
        )
        jets["constituents"] = kin.build_ragged_records(
            _add_polar_columns({k: v[rows] for k, v in columns.items()}), sizes
        )
    return kin.build_ragged_records(jets, jets_per_event)


def _add_polar_columns(columns: dict[str, Array]) -> dict[str, Array]:
    px, py, pz, energy = (columns[name] for name in COMPONENTS)
    mass = columns["mass"] if "mass" in columns else kin.compute_invariant_mass(px, py, pz, energy)
    return columns | kin.to_polar(px, py, pz, mass)


def _flatten_particles(particles: ak.Array) -> tuple[Array, dict[str, Any]]:
    if particles.ndim != 2:
        raise WeakjetsError(f"expected events × particles, not {particles.type}")
    counts = ak.num(particles, axis=1)
    records = ak.flatten(particles)
    if counts.layout.is_option or records.layout.is_option:
        particles = ak.drop_none(particles, axis=1)
        counts, records = ak.fill_none(ak.num(particles, axis=1), 0), ak.flatten(particles)
    columns = {name: records[name] for name in records.fields}
    for name in COMPONENTS:
        # Attributes, so that `vector` arrays in any coordinates serve too.
        values = getattr(records, name, None) if counts.layout.length and len(records) else []
        if values is None:
            raise WeakjetsError(f"particles need px, py, pz and E; these have {records.fields}")
        columns[name] = np.ma.filled(ak.to_numpy(values).astype(np.float64, copy=False), np.nan)
        if not np.isfinite(columns[name]).all():
            raise WeakjetsError(f"a particle's {name} is missing, NaN or infinite")
    for name, column in columns.items():
        if isinstance(column, ak.Array) and column.layout.is_numpy:
            columns[name] = ak.to_numpy(column)
    return np.asarray(counts, dtype=np.int64), columns
