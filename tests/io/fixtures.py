"""Small files in the experiments' layouts."""

import awkward as ak
import numpy as np
import uproot

from benchmarks.synthetic import make_synthetic_jets

JETS = make_synthetic_jets(12, seed=4)
PARTICLES = JETS.constituents
JETS_PER_EVENT = [3, 0, 4, 5]


def write_ttree(path, columns, name="tree", **other_trees):
    with uproot.recreate(path) as file:
        for tree_name, branches in ({name: columns} | other_trees).items():
            arrays = {key: ak.Array(values) for key, values in branches.items()}
            types = {key: values.type.content for key, values in arrays.items()}
            file.mktree(tree_name, types).extend(arrays)
    return path


def write_rntuple(path, columns, name="tree"):
    with uproot.recreate(path) as file:
        file[name] = ak.Array(columns)
    return path


def group_by_event(values):
    return ak.unflatten(values, JETS_PER_EVENT)


def make_nanoaod_columns(run=1, first_event=0):
    """Return four events, with jets that are not sorted by pT, and no constituents."""
    return {
        "run": np.full(4, run, "u4"),
        "luminosityBlock": np.array([1, 1, 2, 3], "u4"),
        "event": np.arange(4, dtype="u8") + np.uint64(first_event),
        "genWeight": np.array([1, 2, -3, 4], "f4"),
        "puWeight": np.array([0.5, 1, 1, 2], "f4"),
        "HLT_PFJet200": np.array([True, True, False, True]),
        "Jet_pt": group_by_event(JETS.pt),
        "Jet_eta": group_by_event(JETS.rapidity),
        "Jet_phi": group_by_event(JETS.phi),
        "Jet_mass": group_by_event(JETS.pt * 0),
        "Jet_qgl": group_by_event(np.linspace(0, 1, 12)),
        "Jet_jetId": group_by_event(np.array([6, 2, 0] * 4, "u1")),
        "Jet_partonFlavour": group_by_event(np.array([21, -2, 0] * 4, "i2")),
        "Muon_pt": ak.Array([[30.0], [], [25.0, 5.0], []]),
    }


def make_candidate_columns(particles="PFCands", links="JetPFCands", index="pFCandsIdx"):
    """Return the constituents of `JETS` in reverse order, with the links to their jets."""
    by_event = group_by_event(PARTICLES)
    jet_indices = ak.broadcast_arrays(ak.local_index(by_event, axis=1), by_event.pt)[0]
    candidates = ak.flatten(by_event, axis=2)[:, ::-1]
    members = {"pt": "pt", "eta": "rapidity", "phi": "phi", "pdgId": "pdg_id"}
    return {
        **{f"{particles}_{name}": candidates[field] for name, field in members.items()},
        f"{particles}_mass": candidates.pt * 0,
        f"{links}_jetIdx": ak.flatten(jet_indices, axis=2),
        f"{links}_{index}": ak.local_index(candidates)[:, ::-1],
    }


def write_nanoaod(path, run_number=1, first_event=0, **changes):
    """Write a NanoAOD file; a change to None removes that branch."""
    columns = make_nanoaod_columns(run_number, first_event) | changes
    return write_ttree(path, {k: v for k, v in columns.items() if v is not None}, "Events")


def make_dijet_events(event_count, seed):
    """Return back-to-back jets, of which the more forward one is more often a quark jet."""
    rng = np.random.default_rng(seed)
    eta = rng.uniform(-2.4, 2.4, (event_count, 2))
    is_forward = np.abs(eta) > np.abs(eta[:, ::-1])
    is_quark = rng.random(eta.shape) < np.where(is_forward, 0.65, 0.35)
    return {
        "pt": (250 + rng.exponential(80, (event_count, 1))) * rng.normal(1, 0.04, eta.shape),
        "eta": eta,
        "phi": rng.uniform(-np.pi, 0, (event_count, 1)) + np.array([0, np.pi]),
        "mass": np.full(eta.shape, 20.0),
        "count": rng.poisson(np.where(is_quark, 22, 32)),
        "width": rng.gamma(4, np.where(is_quark, 0.015, 0.022)),
        "flavour": np.where(is_quark, 2, 21),
    }


def write_dijet_nanoaod(path, event_count, seed, is_data):
    jets = make_dijet_events(event_count, seed)
    branches = {name: jets[name] for name in ("pt", "eta", "phi", "mass")}
    branches |= {"nConstituents": jets["count"], "chHEF": 1 / (1 + 10 * jets["width"])}
    branches |= {"qgl": 1 / (1 + np.exp((jets["count"] - 27) / 3 + 5 * jets["width"]))}
    branches |= {"jetId": np.full((event_count, 2), 6, "u1")}
    columns = {
        "run": np.full(event_count, 273158 if is_data else 1, "u4"),
        "luminosityBlock": np.arange(event_count, dtype="u4") % 100 + 1,
        "event": np.arange(event_count, dtype="u8") + np.uint64(seed * 10**7),
        "HLT_PFJet200": np.ones(event_count, bool),
    }
    if not is_data:
        branches["partonFlavour"] = jets["flavour"]
        columns["genWeight"] = np.ones(event_count, "f4")
    columns["Jet"] = ak.zip({name: ak.from_regular(values) for name, values in branches.items()})
    other_trees = {} if is_data else {"Runs": {"genEventSumw": [float(event_count)]}}
    return write_ttree(path, columns, "Events", **other_trees)


def write_dijet_physlite(path, event_count, seed, channel=0, run=300000):
    """Write PHYSLITE as an RNTuple, as uproot cannot write nested vectors to a TTree."""
    jets = make_dijet_events(event_count, seed)
    variables = {"pt": 1000 * jets["pt"], "eta": jets["eta"], "phi": jets["phi"]}
    variables |= {"m": 1000 * jets["mass"], "NNJvtPass": np.ones((event_count, 2), "i1")}
    variables["NumTrkPt500"] = np.stack([jets["count"], jets["count"] * 0], axis=2)
    variables["TrackWidthPt1000"] = np.stack([jets["width"], jets["width"] * 0], axis=2)
    event = {
        "runNumber": np.full(event_count, run, "u4"),
        "lumiBlock": np.arange(event_count, dtype="u4") % 100 + 1,
        "eventNumber": np.arange(event_count, dtype="u8"),
        "mcChannelNumber": np.full(event_count, channel, "u4"),
        "DFCommonJets_eventClean_LooseBad": np.ones(event_count, "i1"),
    }
    if channel:
        variables["PartonTruthLabelID"] = np.where(jets["count"] % 5, jets["flavour"], -1)
        event["mcEventWeights"] = ak.Array([[2.0, 7.0]] * event_count)
    columns = {f"AnalysisJetsAuxDyn:{n}": ak.from_regular(v, None) for n, v in variables.items()}
    columns |= {f"EventInfoAuxDyn:{name}": values for name, values in event.items()}
    return write_rntuple(path, columns, "EventData")
