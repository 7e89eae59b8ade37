"""The migration of a stored performance from tagger format 1."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from weakjets.evaluation.curves import EFFICIENCY_GRID


def migrate_format_1(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return format-1 `data` with the fields that format 2 added.

    Format 1 stored only total errors, which become the source `total`.
    """
    migrated = dict(data)
    migrated["sample_names"] = [f"samples[{index}]" for index in range(len(data["jets"]))]
    migrated["truth"] = _migrate_curve(data.get("truth"))
    migrated["roc"] = _migrate_curve(data.get("roc"))
    migrated["by_pt"] = [_migrate_pt_bin(row) for row in data.get("by_pt", [])]
    # Format 1 gave each bin's own cut for a pT, and never a smooth one.
    migrated["has_stated_pt_bins"] = True
    if migrated["roc"] is None:
        migrated["verdict"] = data["verdict"] or "the quark fractions could not be estimated"
    elif not _is_possible(migrated["roc"]):
        migrated |= {"roc": None, "by_pt": [], "pure_scores": None}
        migrated["verdict"] = (
            "the stored AUC lies outside [0.5, 1], so the stated fractions cannot be right; "
            "evaluate the tagger again for the range that the data allow"
        )
    return migrated


def _is_possible(curve: Mapping[str, Any]) -> bool:
    return bool(0.5 <= curve["auc"] <= 1 + 1e-9)


def _migrate_pt_bin(row: Mapping[str, Any]) -> dict[str, Any]:
    has_curve = row["roc"] is not None and _is_possible(row["roc"])
    return {
        **row,
        "pt_mean": math.sqrt(max(row["pt_min"] * row["pt_max"], 0)),
        "roc": _migrate_curve(row["roc"]) if has_curve else None,
        "verdict": None if has_curve else "no significant separation, or an impossible AUC",
    }


def _migrate_curve(curve: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if curve is None:
        return None
    points = curve["working_points"]
    columns = {name: [point[name] for point in points] for name in points[0]}
    errors = [columns["quark_efficiency_error"], columns["gluon_efficiency_error"]]
    return {
        **curve,
        "auc_errors": {"total": curve["auc_error"]},
        "working_points": [_migrate_working_point(point) for point in points],
        # Format 1's gluon errors are those at a fixed quark efficiency, as the band needs.
        "gluon_efficiency_error": np.interp(
            EFFICIENCY_GRID, columns["quark_efficiency"], errors[1]
        ).tolist(),
        "cuts": {
            "thresholds": columns["threshold"],
            # Ranks that differ by 2 allow interpolation between any two different thresholds.
            "score_ranks": list(range(0, 2 * len(points), 2)),
            "efficiencies": [columns["quark_efficiency"], columns["gluon_efficiency"]],
            "errors": [{"total": values} for values in errors],
            "jet_weights": [0.0, 0.0],
        },
    }


def _migrate_working_point(point: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **point,
        "flavour": "quark",
        "target_efficiency": point["quark_efficiency"],
        "quark_efficiency_errors": {"total": point["quark_efficiency_error"]},
        "gluon_efficiency_errors": {"total": point["gluon_efficiency_error"]},
    }
