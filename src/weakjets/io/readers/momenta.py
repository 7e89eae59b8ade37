"""A file's momenta and particle types in our conventions: GeV, rapidity, φ in [-π, π]."""

import numpy as np

from weakjets.jets import kinematics as kin
from weakjets.jets import species
from weakjets.jets.kinematics import Array

_DIMENSIONFUL = ("pt", "mass", "px", "py", "pz", "E")
_FLAGGED_CLASSES = ("photon", "electron", "muon")


def convert_to_polar(
    columns: dict[str, Array], unit: str, with_eta: bool, is_exact: bool = False
) -> dict[str, Array]:
    """Return whichever of pt, rapidity, eta, phi and mass follow from `columns`, in GeV."""
    momenta = {}
    for name in (*_DIMENSIONFUL, "eta", "rapidity", "phi"):
        if name in columns:
            values = columns[name].astype(np.result_type(columns[name], np.float32), copy=False)
            momenta[name] = values / 1000 if unit == "mev" and name in _DIMENSIONFUL else values
    # A missing mass counts as 0.
    with np.errstate(all="ignore"):
        if "pt" not in momenta and {"px", "py", "pz"} <= momenta.keys():
            momenta["pt"] = np.sqrt(momenta["px"] ** 2 + momenta["py"] ** 2)
            momenta["phi"] = np.arctan2(momenta["py"], momenta["px"])
        elif "phi" in momenta:
            momenta["phi"] = _wrap_if_needed(momenta["phi"])
        if "pt" in momenta and momenta.keys() & {"pz", "eta", "rapidity"}:
            _add_longitudinal(momenta, with_eta, is_exact)
    output_keys = (
        ("pt", "rapidity", "eta", "phi", "mass") if with_eta else ("pt", "rapidity", "phi", "mass")
    )
    return {
        name: momenta[name].astype(np.float32, copy=False)
        for name in output_keys
        if name in momenta
    }


def _wrap_if_needed(phi: Array) -> Array:
    is_wrapped = -np.pi <= phi.min(initial=0) and phi.max(initial=0) <= np.pi
    return phi if is_wrapped else kin.wrap_angle(phi)


def _add_longitudinal(momenta: dict[str, Array], with_eta: bool, is_exact: bool) -> None:
    pt, pz = momenta["pt"], momenta.get("pz")
    if "eta" in momenta and not is_exact and not momenta.keys() & {"rapidity", "mass", "E"}:
        momenta["rapidity"] = momenta["eta"]
        return
    needs_mass = "mass" not in momenta and "E" in momenta
    if pz is None and "eta" in momenta:
        pz = pt * (np.sinh if is_exact or needs_mass else _approximate_sinh)(momenta["eta"])
    if needs_mass:
        energy = momenta["E"]
        if pz is None:
            transverse_mass_squared = (energy / np.cosh(momenta["rapidity"])) ** 2
        else:
            transverse_mass_squared = (energy - pz) * (energy + pz)
        momenta["mass"] = np.sqrt(np.maximum(transverse_mass_squared - pt * pt, 0))
    mass = momenta.get("mass", 0.0)
    if "rapidity" not in momenta and pz is not None:
        arcsinh = np.arcsinh if is_exact else _approximate_arcsinh
        momenta["rapidity"] = arcsinh(pz / np.sqrt(pt * pt + mass * mass))
    if with_eta and "eta" not in momenta:
        if pz is None:
            pz = np.sqrt(pt * pt + mass * mass) * np.sinh(momenta["rapidity"])
        momenta["eta"] = kin.compute_rapidity(pt, pz, 0.0)


# NumPy's exp and log are vectorised, and several times as fast as its sinh and arcsinh. Near 0,
# these two have an absolute, not a relative, error of one rounding.
def _approximate_sinh(values: Array) -> Array:
    exponential = np.exp(values)
    return (exponential - 1 / exponential) / 2


def _approximate_arcsinh(values: Array) -> Array:
    return np.copysign(np.log(np.abs(values) + np.sqrt(values * values + 1)), values)


def convert_particles(
    columns: dict[str, Array], unit: str, cms_ids: bool = False, is_exact: bool = False
) -> dict[str, Array]:
    """Return the fields of constituents from a file's particle `columns`.

    Args:
        columns: The values of a column map's particle keys.
        unit: The unit of the momenta.
        cms_ids: Whether the PDG ids 1 and 2 are deposits in CMS's forward calorimeter.
        is_exact: Whether to round the rapidity correctly. That is needed where jets are computed
            from the particles, as taggers recognise training jets by their momenta's bits.
    """
    particles = convert_to_polar(columns, unit, with_eta=False, is_exact=is_exact)
    if "charge" in columns:
        charge = columns["charge"]
        particles["charge"] = (charge > 0).view(np.int8) - (charge < 0).view(np.int8)
    if "pdg_id" in columns:
        particles["pdg_id"] = convert_pdg_ids(columns["pdg_id"])
        if "charge" not in columns:
            particles["charge"] = species.compute_charges(particles["pdg_id"])
        _resolve_forward_ids(particles, cms_ids)
    elif "charge" in columns and any(f"is_{name}" in columns for name in _FLAGGED_CLASSES):
        particles["pdg_id"] = _convert_flags(columns, particles["charge"].astype(np.int32))
    return particles


def _convert_flags(columns: dict[str, Array], charge: Array) -> Array:
    """Return the PDG ids that the charge and the flags such as `is_photon` stand for."""
    class_ids = species.CLASS_IDS
    ids = np.where(charge, class_ids["charged_hadron"] * charge, class_ids["neutral_hadron"])
    # A negative lepton has a positive id.
    signs = np.where(charge > 0, -1, 1)
    for name in _FLAGGED_CLASSES:
        if f"is_{name}" in columns:
            ids = np.where(columns[f"is_{name}"], class_ids[name] * signs, ids)
    return ids.astype(np.int32)


def convert_pdg_ids(values: Array) -> Array:
    """Return PDG ids as int32, with 0 for a missing one."""
    if values.dtype.kind == "f":
        values = np.nan_to_num(values)
    return values.astype(np.int32, copy=False)


def _resolve_forward_ids(particles: dict[str, Array], cms_ids: bool) -> None:
    """Leave the ids 1 and 2 with a charge of 0 only where they mean CMS's forward calorimeter."""
    is_ambiguous = np.abs(particles["pdg_id"]) <= species.CMS_FORWARD_PHOTON
    if not is_ambiguous.any():
        return
    if cms_ids:
        particles["charge"] = np.where(
            is_ambiguous & (particles["pdg_id"] != 0), np.int8(0), particles["charge"]
        )
    else:
        is_unknown = is_ambiguous & (particles["charge"] == 0)
        particles["pdg_id"] = np.where(is_unknown, species.UNKNOWN_ID, particles["pdg_id"])


def sum_constituents(particles: dict[str, Array], counts: Array) -> dict[str, Array]:
    """Return the kinematics of jets that are only given as their constituents."""
    pt, rapidity, phi = (particles[name].astype(np.float64) for name in ("pt", "rapidity", "phi"))
    mass = particles["mass"].astype(np.float64) if "mass" in particles else 0.0
    momenta = kin.to_cartesian(pt, rapidity, phi, mass)
    axis = kin.compute_jet_axis(*(kin.sum_lists(values, counts) for values in momenta.values()))
    return {name: values.astype(np.float32) for name, values in axis.items()}


def remove_padding(columns: dict[str, Array], counts: Array) -> tuple[dict[str, Array], Array]:
    """Return the particles whose pT is not exactly zero, and their number per list."""
    is_particle = columns["pt"] != 0
    if is_particle.all():
        return columns, counts
    particles = {name: values[is_particle] for name, values in columns.items()}
    return particles, kin.sum_lists(is_particle, counts).astype(np.int64)
