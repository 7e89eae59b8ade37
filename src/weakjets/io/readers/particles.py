"""Constituents and particles from a table's columns, as a column map describes them."""

import warnings
from collections.abc import Mapping

import awkward as ak
import numpy as np

from weakjets.config.sources import RELATIVE_KEYS, ColumnMapConfig, Columns, LinksConfig
from weakjets.errors import WeakjetsError, WeakjetsWarning
from weakjets.io.readers.momenta import convert_particles, remove_padding
from weakjets.io.readers.rows import FileColumns
from weakjets.jets import kinematics as kin
from weakjets.jets.expressions import convert_to_mask
from weakjets.jets.kinematics import Array

# ROOT keeps a process number in the bits of a TRef above these.
_ID_MASK = 2**24 - 1
_SCALED_KEYS = ("pt", "px", "py", "pz", "E", "mass")

Particles = dict[str, Array]


def get_momentum_column(group: Columns) -> str:
    """Return the entry of a map's section whose shape all of its other entries must have."""
    return str(group.get("pt", group.get("px")))


def _read_group(columns: FileColumns, group: Columns) -> tuple[Particles, tuple[Array, ...]]:
    """Return the flat values of one collection of particles, and the lengths of its lists."""
    reference = get_momentum_column(group)
    evaluated = {key: columns.evaluate(expression) for key, expression in group.items()}
    counts = evaluated["pt" if "pt" in group else "px"].counts
    particles = {}
    for key, column in evaluated.items():
        if not counts or (column.values.ndim and not column.depth):
            raise WeakjetsError(f"the column {group[key]} is not a list of particles")
        if column.values.ndim and (column.depth != len(counts) or not column.is_aligned(counts)):
            raise WeakjetsError(
                f"the columns {reference} and {group[key]} have different numbers of particles"
            )
        particles[key] = column.broadcast(counts)
    return particles, counts


def _take(particles: Particles, indices: Array) -> Particles:
    return {key: values.take(indices) for key, values in particles.items()}


def _convert_group(
    particles: Particles, counts: Array, unit: str, cms_ids: bool, is_exact: bool
) -> tuple[Particles, Array]:
    """Return the valid `particles` in our conventions, with their weights applied."""
    particles = dict(particles)
    if "valid" in particles:
        is_valid = convert_to_mask(particles.pop("valid"))
        particles, counts = (
            _take(particles, np.flatnonzero(is_valid)),
            kin.sum_lists(is_valid, counts).astype(np.int64),
        )
    if "weight" in particles:
        weights = particles.pop("weight")
        particles |= {key: particles[key] * weights for key in _SCALED_KEYS if key in particles}
    return remove_padding(convert_particles(particles, unit, cms_ids, is_exact), counts)


def read_constituents(
    columns: FileColumns,
    column_map: ColumnMapConfig,
    jets: Mapping[str, Array],
    jets_per_event: Array | None,
    unit: str,
) -> tuple[Particles, Array]:
    """Return the constituents of all jets end to end, and their number per jet."""
    if column_map.links is None:
        particles, levels = _read_group(columns, column_map.constituents)
        expected_depth = 1 if jets_per_event is None else 2
        if len(levels) != expected_depth or (
            jets_per_event is not None and not np.array_equal(levels[0], jets_per_event)
        ):
            raise WeakjetsError(
                f"{get_momentum_column(column_map.constituents)} does not have one list of "
                "constituents per jet; for particles that are listed per event, give `links`"
            )
        counts = levels[-1]
    elif jets_per_event is None:
        raise WeakjetsError("`links` need a file with an event per row")
    elif column_map.links.members is None:
        particles, counts = _follow_links(columns, column_map, column_map.links, jets_per_event)
    else:
        particles, counts = _gather_members(columns, column_map, column_map.links, jets_per_event)
    _add_jet_axis(particles, counts, jets)
    if "puppi_weight" in particles:
        weights = particles.pop("puppi_weight")
        pt = particles["pt"] if "pt" in particles else np.hypot(particles["px"], particles["py"])
        if "raw_pt" in jets and are_weights_applied(pt, weights, counts, jets["raw_pt"]):
            particles["weight"] = weights
    has_axis = {"pt", "rapidity", "phi"} <= jets.keys()
    return _convert_group(particles, counts, unit, bool(column_map.cms_ids), is_exact=not has_axis)


def _add_jet_axis(particles: Particles, counts: Array, jets: Mapping[str, Array]) -> None:
    """Replace coordinates relative to the jet by absolute ones. A jet without φ lies at φ = 0."""
    for relative_key, key in RELATIVE_KEYS.items():
        if relative_key in particles:
            offsets = particles.pop(relative_key)
            particles[key] = offsets + np.repeat(jets[key], counts) if key in jets else offsets


def are_weights_applied(pt: Array, weights: Array, counts: Array, jet_pt: Array) -> bool:
    """Return whether the jets' uncorrected pT is closer to the weighted sum of their particles."""
    with np.errstate(all="ignore"):
        weighted, unweighted = (
            np.nansum(np.abs(kin.sum_lists(values, counts) / jet_pt - 1)[counts > 0])
            for values in (pt * weights, pt)
        )
    return bool(weighted < unweighted)


def _convert_to_flat_indices(
    name: str, local_indices: Array, index_counts: Array, target_counts: Array
) -> Array:
    """Return indices into all events' items from indices within each event; -1 for none."""
    if local_indices.dtype.kind != "i":
        local_indices = np.nan_to_num(local_indices, nan=-1).astype(np.int64)
    has_indices = index_counts > 0
    largest = np.maximum.reduceat(
        local_indices, kin.compute_start_offsets(index_counts)[has_indices]
    )
    if (largest >= target_counts[has_indices]).any():
        raise WeakjetsError(f"{name} points past the end of its event; was the file skimmed?")
    indices = np.repeat(kin.compute_start_offsets(target_counts), index_counts)
    indices += local_indices
    if local_indices.min(initial=0) < 0:
        indices[local_indices < 0] = -1
    return indices


def _read_event_particles(columns: FileColumns, group: Columns) -> tuple[Particles, Array]:
    particles, levels = _read_group(columns, group)
    if len(levels) != 1:
        raise WeakjetsError(f"{get_momentum_column(group)} must hold one list per event")
    return particles, levels[0]


def _follow_links(
    columns: FileColumns, column_map: ColumnMapConfig, links: LinksConfig, jets_per_event: Array
) -> tuple[Particles, Array]:
    particles, particle_counts = _read_event_particles(columns, column_map.constituents)
    jet_links = columns.evaluate(str(links.jet))
    particle_links = jet_links if links.particle is None else columns.evaluate(links.particle)
    expected_counts = particle_links.counts if links.particle else (particle_counts,)
    if (
        jet_links.depth != 1
        or len(expected_counts) != 1
        or not jet_links.is_aligned(expected_counts)
    ):
        raise WeakjetsError(
            f"{links.jet} does not have one entry per {links.particle or 'particle'}"
        )
    [link_counts] = jet_links.counts
    jet_indices = _convert_to_flat_indices(
        str(links.jet), jet_links.values, link_counts, jets_per_event
    )
    if links.particle is None:
        indices = np.arange(len(jet_indices))
    else:
        indices = _convert_to_flat_indices(
            links.particle, particle_links.values, link_counts, particle_counts
        )
    if min(jet_indices.min(initial=0), indices.min(initial=0)) < 0:
        is_linked = (jet_indices >= 0) & (indices >= 0)
        jet_indices, indices = jet_indices[is_linked], indices[is_linked]
    if (jet_indices[1:] < jet_indices[:-1]).any():
        order = np.argsort(jet_indices, kind="stable")
        jet_indices, indices = jet_indices[order], indices[order]
    offsets = np.searchsorted(jet_indices, np.arange(jets_per_event.sum() + 1))
    return _take(particles, indices), np.diff(offsets)


def _gather_members(
    columns: FileColumns, column_map: ColumnMapConfig, links: LinksConfig, jets_per_event: Array
) -> tuple[Particles, Array]:
    name = str(links.members)
    members = columns.evaluate(name)
    if members.depth != 2 or not members.is_aligned((jets_per_event,)):
        raise WeakjetsError(f"{name} does not have one list per jet")
    counts = members.counts[1]
    members_per_event = kin.sum_lists(counts, jets_per_event).astype(np.int64)
    groups = [
        _read_event_particles(columns, group)
        for group in column_map.particles or [column_map.constituents]
    ]
    particles = _concatenate_groups([group for group, _ in groups])
    if "id" in particles:
        events = np.concatenate([kin.compute_parent_indices(sizes) for _, sizes in groups])
        member_events = kin.compute_parent_indices(members_per_event)
        indices = _find_ids(events, particles["id"], member_events, members.values)
    else:
        indices = _convert_to_flat_indices(name, members.values, members_per_event, groups[0][1])
    is_complete = kin.sum_lists(indices < 0, counts) == 0
    if not is_complete.all():
        warnings.warn(
            f"{name} refers to particles that the file does not store; "
            "those jets are read without constituents",
            WeakjetsWarning,
            stacklevel=2,
        )
    return _take(particles, indices[np.repeat(is_complete, counts)]), counts * is_complete


def _concatenate_groups(groups: list[Particles]) -> Particles:
    """Return several collections as one. A collection without a mass is massless."""
    if any("mass" in group for group in groups):
        groups = [
            {"mass": np.zeros_like(next(iter(group.values())), np.float32)} | group
            for group in groups
        ]
    if differing := set().union(*groups) - set(groups[0]).intersection(*groups):
        raise WeakjetsError(
            f"give {', '.join(sorted(differing))} to all collections of particles, or to none"
        )
    return {key: np.concatenate([group[key] for group in groups]) for key in groups[0]}


def _find_ids(events: Array, ids: Array, member_events: Array, member_ids: Array) -> Array:
    """Return the index of the first particle with each member's event and id; -1 for none."""
    keys, member_keys = (
        event_indices * (_ID_MASK + 1) + (values.astype(np.int64) & _ID_MASK)
        for event_indices, values in ((events, ids), (member_events, member_ids))
    )
    order = np.argsort(keys, kind="stable")
    positions = np.searchsorted(keys[order], member_keys)
    is_found = np.append(keys[order], -1)[positions] == member_keys
    return np.where(is_found, np.append(order, -1)[positions], -1)


def read_event_particles(columns: FileColumns, column_map: ColumnMapConfig, unit: str) -> ak.Array:
    """Return events × particles to cluster, from all collections of the map's `particles`."""
    groups = [
        _convert_group(
            *_read_event_particles(columns, group), unit, bool(column_map.cms_ids), is_exact=True
        )
        for group in column_map.particles
    ]
    particles = _concatenate_groups([group for group, _ in groups])
    events = np.concatenate([kin.compute_parent_indices(counts) for _, counts in groups])
    particles = _take(particles, np.argsort(events, kind="stable"))
    pt, rapidity, phi = (particles.pop(n).astype(np.float64) for n in ("pt", "rapidity", "phi"))
    mass = particles.pop("mass", np.zeros(len(pt))).astype(np.float64)
    momenta = kin.to_cartesian(pt, rapidity, phi, mass)
    del momenta["E"]
    counts = np.sum([counts for _, counts in groups], axis=0)
    return kin.build_ragged_records(momenta | {"mass": mass} | particles, counts)
