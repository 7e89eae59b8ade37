"""The built-in column maps, each built for the columns that a table has."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from weakjets.config.sources import (
    EVENT_KEYS,
    MOMENTUM_KEYS,
    PARTICLE_KEYS,
    TYPE_KEYS,
    ColumnMapConfig,
    Columns,
    Layout,
)
from weakjets.io.readers.discovery import find_context_columns
from weakjets.io.readers.tables import Table

_JET_PREFIXES = ("jet_", "jets_", "jet.", "jets.")
CONSTITUENT_PREFIXES = ("constituents_", "constituents.")
_OPTIONAL_KEYS = (
    *("eta", "phi", "mass", "E", "label", "flavour", "raw_pt", "npv", "mu"),
    *(*EVENT_KEYS, *TYPE_KEYS, "valid", "puppi_weight"),
)
# A layout applies if the table has a column of each of its patterns.
SIGNATURE_BRANCHES: dict[Layout, tuple[str, ...]] = {
    "physlite": (r"Analysis(LargeR)?JetsAux(Dyn)?\.pt",),
    "delphes": (r"(Jet|EFlowTrack)\.PT",),
    "nanoaod": (
        r"(Fat)?Jet_pt",
        r"n(Fat)?Jet|genWeight|luminosityBlock|Jet_partonFlavour|(Fat)?JetPFCands?_jetIdx",
    ),
    "jetclass": (r"part_px",),
}


def detect_layout(table: Table) -> Layout | None:
    """Return the built-in layout of `table`, if it has one."""
    if table.has_column("event_scope"):
        return None  # Jets that `read_jets` returned, with the branches of another layout.
    if table.file_format == "hdf5" and any(name.startswith("jets.") for name in table.names):
        return "atlas_hdf5"
    for layout, patterns in SIGNATURE_BRANCHES.items():
        if all(any(map(re.compile(pattern).fullmatch, table.names)) for pattern in patterns):
            return layout
    return None


def build_layout_map(
    layout: Layout, table: Table, collection: str | None, recluster: bool
) -> ColumnMapConfig:
    """Return the column map of a built-in `layout`.

    Args:
        layout: The layout's name.
        table: The table, whose columns decide between the layout's versions.
        collection: The jet collection; None for the layout's default.
        recluster: For Delphes, whether to cluster the particle-flow objects again.
    """
    if layout == "delphes" and not collection and (recluster or not table.has_column("Jet.PT")):
        settings = _build_delphes_particles(table)
    else:
        settings = _BUILDERS[layout](table, collection)
    return ColumnMapConfig.parse({"optional": _OPTIONAL_KEYS} | settings)


def _choose_column(table: Table, *names: str) -> str:
    """Return the first of `names` that the table has, or else the last."""
    return next(filter(table.has_column, names), names[-1])


def _prefix_columns(prefix: str, members: Mapping[str, str]) -> Columns:
    return {key: prefix + member for key, member in members.items()}


def is_puppi_collection(description: str) -> bool | None:
    """Return whether NanoAOD's `description` of jets says PUPPI or CHS; None if neither."""
    if "puppi" in description.lower():
        return True
    return False if "chs" in description.lower() else None


def _build_nanoaod(table: Table, collection: str | None) -> dict[str, Any]:
    name = collection or _choose_column(table, "Jet_pt", "FatJet_pt", "Jet_pt").removesuffix("_pt")
    kinematics = {key: key for key in ("pt", "eta", "phi", "mass")}
    if table.has_column(f"{name}_m"):
        kinematics["mass"] = "m"  # Scouting
    jets = _prefix_columns(f"{name}_", kinematics) | {
        "flavour": f"{name}_partonFlavour",
        "label": "label",
        "weight": _choose_column(table, "genWeight", "weight"),
        "run": "run",
        "lumi": _choose_column(table, "luminosityBlock", "lumi"),
        "event": "event",
        "npv": _choose_column(table, "PV_npvsGood", "PV_npvs"),
    }
    is_flat = table.has_column(f"{name}_pt") and table.get_depth(f"{name}_pt") == 0
    settings = {"jets": jets, "extra": "*" if is_flat else f"{name}_*", "cms_ids": True}
    if constituents := _find_plain_columns(table, PARTICLE_KEYS, CONSTITUENT_PREFIXES):
        return settings | {"constituents": constituents}

    members = {"pt": "pt", "eta": "eta", "phi": "phi", "mass": "mass", "pdg_id": "pdgId"}
    members["charge"] = "charge"
    if table.has_column(f"{name}PFCand_jetIdx"):
        # NanoAOD v15 stores its candidates' momenta with the PUPPI weights already applied.
        particles = _prefix_columns("PFCand_", members)
        links = {"jet": f"{name}PFCand_jetIdx", "particle": f"{name}PFCand_pfCandIdx"}
        return settings | {"constituents": particles, "links": links}
    is_generator_level = name.startswith("Gen")
    particles = _prefix_columns("GenCands_" if is_generator_level else "PFCands_", members)
    link_name = f"{name.replace('GenJetAK8', 'GenFatJet')}{'' if is_generator_level else 'PF'}Cands"
    is_puppi = is_puppi_collection(table.get_description(f"n{name}"))
    if is_puppi:
        particles["weight"] = _choose_column(table, "PFCands_puppiWeight", "1")
    elif is_puppi is None and not is_generator_level:
        particles["puppi_weight"] = "PFCands_puppiWeight"
        jets["raw_pt"] = f"{name}_pt * (1 - {name}_rawFactor)"
    links = {"jet": f"{link_name}_jetIdx", "particle": f"{link_name}_pFCandsIdx"}
    return settings | {"constituents": particles, "links": links}


def _build_physlite(table: Table, collection: str | None) -> dict[str, Any]:
    name = re.sub(r"Aux(Dyn)?$", "", collection or "AnalysisJets")

    def find_variable(container: str, variable: str) -> str:
        return _choose_column(table, f"{container}Aux.{variable}", f"{container}AuxDyn.{variable}")

    jet_variables = {"pt": "pt", "eta": "eta", "phi": "phi", "mass": "m"}
    jet_variables["flavour"] = "PartonTruthLabelID"
    event_variables = {
        "run": "runNumber",
        "lumi": "lumiBlock",
        "event": "eventNumber",
        "mc_channel": "mcChannelNumber",
        "mu": "actualInteractionsPerCrossing",
    }
    jets = {key: find_variable(name, variable) for key, variable in jet_variables.items()}
    jets |= {key: find_variable("EventInfo", variable) for key, variable in event_variables.items()}
    # Collision data may have the branch too, with no weights in it.
    weights = find_variable("EventInfo", "mcEventWeights")
    jets["weight"] = f"where(len({weights}) > 0, {weights}[0], 1)"
    return {"unit": "mev", "jets": jets, "extra": [f"{name}AuxDyn.*", f"{name}Aux.*"]}


def _list_delphes_collections(table: Table, names: Sequence[str]) -> list[Columns]:
    direction = {"eta": "Eta", "phi": "Phi", "id": "fUniqueID"}
    typed = direction | {"pt": "PT", "mass": "Mass", "pdg_id": "PID", "charge": "Charge"}
    neutral_ids: Columns = {
        "EFlowPhoton": 22,
        "EFlowNeutralHadron": 130,
        "Tower": "where(Tower.Eem > Tower.Ehad, 22, 130)",
    }
    collections = []
    for name in names:
        if name in neutral_ids:
            columns = _prefix_columns(f"{name}.", direction | {"pt": "ET"})
            collections.append(columns | {"pdg_id": neutral_ids[name], "charge": 0})
        elif name == "Muon":
            columns = _prefix_columns("Muon.", direction | {"pt": "PT", "charge": "Charge"})
            collections.append(columns | {"pdg_id": "-13 * Muon.Charge"})
        else:
            collections.append(_prefix_columns(f"{name}.", typed))
    return collections


_DELPHES_EVENT = {"event": "Event.Number[0]", "weight": "Event.Weight[0]"}
_DELPHES_PARTICLE_FLOW = ("EFlowTrack", "EFlowPhoton", "EFlowNeutralHadron")


def _build_delphes_particles(table: Table) -> dict[str, Any]:
    collections = _list_delphes_collections(table, _DELPHES_PARTICLE_FLOW)
    particles = [{k: v for k, v in columns.items() if k != "id"} for columns in collections]
    return {"jets": _DELPHES_EVENT, "particles": particles}


def _build_delphes(table: Table, collection: str | None) -> dict[str, Any]:
    name = collection or "Jet"
    members = {"pt": "PT", "eta": "Eta", "phi": "Phi", "mass": "Mass", "flavour": "Flavor"}
    sources = ["Particle"] if name.startswith("Gen") else [*_DELPHES_PARTICLE_FLOW, "Tower", "Muon"]
    stored = [source for source in sources if table.has_column(f"{source}.fUniqueID")]
    return {
        "jets": _prefix_columns(f"{name}.", members) | _DELPHES_EVENT | {"npv": "Vertex_size"},
        "particles": _list_delphes_collections(
            table, stored if set(stored) - {"Muon"} else sources[:1]
        ),
        "links": {"members": f"{name}.Constituents.refs"},
        "extra": f"{name}.[A-Z]*",
    }


def _build_jetclass(table: Table, collection: str | None) -> dict[str, Any]:
    jets = _prefix_columns("jet_", {"pt": "pt", "eta": "eta", "phi": "phi", "E": "energy"})
    members = {
        "px": "px",
        "py": "py",
        "pz": "pz",
        "E": "energy",
        "charge": "charge",
        "pdg_id": "pid",
    }
    members |= {"is_photon": "isPhoton", "is_electron": "isElectron", "is_muon": "isMuon"}
    return {
        "jets": jets | {key: key for key in ("label", "weight", "run", "lumi", "event")},
        "constituents": _prefix_columns("part_", members),
        "extra": "jet_*",
        "optional": ("pt", *_OPTIONAL_KEYS),
    }


def _build_atlas_hdf5(table: Table, collection: str | None) -> dict[str, Any]:
    name = collection or "jets"
    alternatives = {
        "pt": ("pt_btagJes", "pt"),
        "eta": ("eta_btagJes", "eta"),
        "phi": ("phi",),
        "mass": ("m", "mass"),
        "flavour": ("PartonTruthLabelID",),
        "label": ("label",),
        "weight": ("weight", "mcEventWeight"),
        "run": ("runNumber",),
        "event": ("eventNumber",),
        "mc_channel": ("mcChannelNumber",),
        "mu": ("averageInteractionsPerCrossing", "actualInteractionsPerCrossing"),
    }
    jets = {
        key: _choose_column(table, *(f"{name}.{member}" for member in reversed(members)))
        for key, members in alternatives.items()
    }
    stored = (
        n for n in ("tracks", "tracks_loose", "flow", "flows") if table.has_column(f"{n}.deta")
    )
    tracks = next(stored, "tracks")
    constituents = _prefix_columns(f"{tracks}.", {k: k for k in ("pt", "deta", "dphi", "valid")})
    if table.has_column(f"{tracks}.qOverP"):
        constituents["charge"] = f"{tracks}.qOverP"
        if not table.has_column(f"{tracks}.pt"):
            constituents["pt"] = f"1 / abs({tracks}.qOverP) / cosh({jets['eta']} + {tracks}.deta)"
    return {"unit": "mev", "jets": jets, "constituents": constituents, "extra": f"{name}.*"}


_BUILDERS: dict[Layout, Callable[[Table, str | None], dict[str, Any]]] = {
    "nanoaod": _build_nanoaod,
    "pfnano": _build_nanoaod,
    "physlite": _build_physlite,
    "delphes": _build_delphes,
    "jetclass": _build_jetclass,
    "atlas_hdf5": _build_atlas_hdf5,
}


def _find_plain_columns(table: Table, keys: Sequence[str], prefixes: Sequence[str]) -> Columns:
    """Return the columns named like `keys` in any letter case, under the first prefix that fits."""
    by_lowercase = {name.lower(): name for name in table.names}
    return {
        key: prefix + key if table.has_column(prefix + key) else by_lowercase[prefix + key.lower()]
        for prefix in reversed(prefixes)
        for key in keys
        if prefix + key.lower() in by_lowercase
    }


def _find_conventional_columns(table: Table, jets: Columns) -> Columns:
    """Return the event numbers, weight and flavour under names such as `eventNumber`."""
    pt = str(jets.get("pt", ""))
    depth = table.get_depth(pt) if pt else None
    columns = find_context_columns(table, pt[:-2].rstrip("._"), depth or 0)
    if "label" in jets:
        columns.pop("flavour", None)
    if table.has_column("event_id") and table.get_depth("event_id") is not None:
        columns.setdefault("event", "event_id")
    return columns


def build_plain_map(table: Table) -> ColumnMapConfig:
    """Return the map of the columns that have this package's names, with or without `jet_`."""
    # All momenta must have one prefix: `pt` beside `jet_pt` belongs to something else.
    prefixes = ("",) if table.has_column("event_scope") else (*_JET_PREFIXES, "")
    candidates = (_find_plain_columns(table, MOMENTUM_KEYS, [prefix]) for prefix in prefixes)
    jets = next((momenta for momenta in candidates if {"pt", "px"} & momenta.keys()), None)
    if jets is None:
        jets = _find_plain_columns(table, MOMENTUM_KEYS, prefixes)
    jets |= _find_plain_columns(table, ("label", *EVENT_KEYS), ("", *_JET_PREFIXES))
    if table.has_column("event_scope"):
        jets |= {key: key for key in ("event_id", "event_scope")}
    else:
        jets = _find_conventional_columns(table, jets) | jets
    particle_keys = [key for key in PARTICLE_KEYS if key not in ("weight", "puppi_weight", "id")]
    constituents = _find_plain_columns(table, particle_keys, CONSTITUENT_PREFIXES)
    if constituents.keys() & {"eta", "rapidity"}:
        constituents = {k: v for k, v in constituents.items() if k not in ("deta", "drapidity")}
    if "phi" in constituents:
        constituents.pop("dphi", None)
    return ColumnMapConfig.parse({"jets": jets, "constituents": constituents, "extra": "*"})
