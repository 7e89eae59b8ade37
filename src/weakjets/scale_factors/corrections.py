"""The correctionlib file, in the layout of CMS's quark/gluon and b-tagging corrections."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from correctionlib.schemav2 import CorrectionSet

from weakjets.config.scale_factors import ScaleFactorConfig
from weakjets.jets.kinematics import Array
from weakjets.scale_factors import weights
from weakjets.scale_factors.inputs import GLUON, HEAVY_PDG_IDS, QUARK
from weakjets.scale_factors.results import FittedFactors, ScaleFactorMeasurement

# A node of correctionlib's schema: a number, or a mapping with a `nodetype`.
Node = float | dict[str, Any]

# JSON has no NaN, so a bin that was not measured holds a formula that evaluates to it.
_NOT_MEASURED = {"nodetype": "formula", "expression": "0/0", "parser": "TFormula", "variables": []}
_INPUTS = {
    "systematic": ("string", "central, up, down, up_<source> or down_<source>"),
    "working_point": ("string", "The working point's name"),
    "QvG": ("real", "The tagger's score"),
    "absflavor": ("int", "1, 2, 3: light quark; 21: gluon; 4, 5: heavy flavour; 0: unmatched"),
    "abseta": ("real", "The jet's absolute pseudorapidity"),
    "pt": ("real", "The jet's transverse momentum in GeV"),
}


def format_correction_set(measurement: ScaleFactorMeasurement, description: str) -> str:
    """Return the JSON text of the thresholds, the working points' weights and the continuous."""
    config, factors = measurement.config, measurement.factors
    systematics = dict(weights.iterate_systematics(factors))
    correction_set = {
        "schema_version": 2,
        "description": "\n".join([description, *measurement.warnings]),
        "corrections": [
            _build_threshold_correction(config, factors),
            _build_shape_correction(config, factors, systematics),
            _build_continuous_correction(config, factors, systematics),
        ],
    }
    return CorrectionSet.model_validate(correction_set).model_dump_json(exclude_unset=True)


def _build_threshold_correction(
    config: ScaleFactorConfig, factors: FittedFactors
) -> dict[str, Any]:
    selections = factors.selections
    nodes: dict[str, Node] = {}
    conditions = []
    for index, name in enumerate(config.working_point_names):
        leaves = [_build_leaf(threshold) for threshold in selections.thresholds[:, index]]
        nodes[name] = (
            _build_kinematic_bins(config, leaves) if config.threshold_per_bin else leaves[0]
        )
        conditions.append(f"{name}: score {'>=' if selections.passes_above[index] else '<'} cut")
    return _build_correction(
        f"{config.name}_wp_values",
        f"The cut on the score. A jet passes {'; '.join(conditions)}.",
        ["working_point", "abseta", "pt"] if config.threshold_per_bin else ["working_point"],
        "value",
        _build_category("working_point", nodes),
    )


def _build_shape_correction(
    config: ScaleFactorConfig, factors: FittedFactors, systematics: Mapping[str, Array]
) -> dict[str, Any]:
    selections = factors.selections
    nodes = {}
    for systematic, values in systematics.items():
        passing, failing = weights.compute_working_point_weights(factors, values)
        working_points = {}
        for index, name in enumerate(config.working_point_names):
            below_and_above = np.stack([failing[:, index], passing[:, index]], axis=1)
            if not selections.passes_above[index]:
                below_and_above = below_and_above[:, ::-1]
            cuts = selections.thresholds[:, [index]]
            working_points[name] = _build_flavour_category(config, cuts, below_and_above)
        nodes[systematic] = _build_category("working_point", working_points)
    return _build_correction(
        f"{config.name}_shape",
        "The weight of a simulated jet that passes or fails a working point. It keeps each "
        "flavour's normalisation in each bin. A bin that was not measured gives NaN.",
        list(_INPUTS),
        "weight",
        _build_category("systematic", nodes),
    )


def _build_continuous_correction(
    config: ScaleFactorConfig, factors: FittedFactors, systematics: Mapping[str, Array]
) -> dict[str, Any]:
    cuts = factors.selections.shape_edges
    nodes = {
        name: _build_flavour_category(
            config, cuts, weights.compute_continuous_weights(factors, values)
        )
        for name, values in systematics.items()
    }
    return _build_correction(
        f"{config.name}_continuous",
        "The weight of a simulated jet that corrects the score's whole distribution. It keeps each "
        "flavour's normalisation in each bin. A bin that was not measured gives NaN.",
        [name for name in _INPUTS if name != "working_point"],
        "weight",
        _build_category("systematic", nodes),
    )


def _build_correction(
    name: str, description: str, input_names: Sequence[str], output_name: str, data: Node
) -> dict[str, Any]:
    return {
        "name": name,
        "description": description,
        "version": 1,
        "inputs": [
            {"name": key, "type": _INPUTS[key][0], "description": _INPUTS[key][1]}
            for key in input_names
        ],
        "output": {"name": output_name, "type": "real"},
        "data": data,
    }


def _build_flavour_category(config: ScaleFactorConfig, cuts: Array, values: Array) -> Node:
    """Return the weights `values` (bins × intervals × 2) between the `cuts` (bins × cuts)."""
    quark, gluon = (
        _build_kinematic_bins(config, list(map(_build_score_bins, cuts, values[..., flavour])))
        for flavour in (QUARK, GLUON)
    )
    # There is no default, so that a signed PDG id is an error and not a weight of 1.
    fixed = dict.fromkeys([0, *HEAVY_PDG_IDS], 1.0)
    return _build_category("absflavor", {**fixed, 1: quark, 2: quark, 3: quark, 21: gluon})


def _build_score_bins(cuts: Array, values: Array) -> Node:
    if np.isnan(values).any() or np.isnan(cuts).any():
        return _NOT_MEASURED
    # The outer edges are arbitrary, since the bins clamp.
    margin = 1 + np.abs(cuts).max()
    edges = np.concatenate([[cuts[0] - margin], cuts, [cuts[-1] + margin]])
    return _build_binning("QvG", np.unique(edges).tolist(), values[np.diff(edges) > 0].tolist())


def _build_kinematic_bins(config: ScaleFactorConfig, nodes: Sequence[Node]) -> Node:
    """Return the binning in |η| and pT that has one of `nodes` in each bin."""
    pt_bin_count = len(config.pt_bins) - 1
    by_eta = [
        _build_binning("pt", config.pt_bins, nodes[start : start + pt_bin_count])
        for start in range(0, len(nodes), pt_bin_count)
    ]
    return _build_binning("abseta", config.eta_bins, by_eta) if config.eta_bins else by_eta[0]


def _build_binning(input_name: str, edges: Sequence[float], nodes: Sequence[Node]) -> Node:
    return {
        "nodetype": "binning",
        "input": input_name,
        "edges": list(edges),
        "content": list(nodes),
        "flow": "clamp",
    }


def _build_category(input_name: str, nodes: Mapping[Any, Node]) -> Node:
    content = [{"key": key, "value": node} for key, node in nodes.items()]
    return {"nodetype": "category", "input": input_name, "content": content}


def _build_leaf(value: float) -> Node:
    return _NOT_MEASURED if math.isnan(value) else float(value)
