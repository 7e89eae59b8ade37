"""The figures of a scale-factor report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from weakjets.jets.kinematics import Array
from weakjets.report.style import (
    GLUON_COLOUR,
    QUARK_COLOUR,
    create_panels,
    get_colour,
    shorten_label,
)
from weakjets.scale_factors.inputs import FLAVOUR_NAMES, MEASURED_FLAVOURS
from weakjets.scale_factors.results import ScoreOverlay, SimulatedHistogram

PT_LABEL = "Jet pT [GeV]"
MAX_BUDGET_SOURCES = 7
_FLAVOUR_COLOURS = dict(
    zip(FLAVOUR_NAMES, (QUARK_COLOUR, GLUON_COLOUR, get_colour(1), get_colour(3)), strict=True)
)
_LINE_STYLES = ("-", "--", "-.")


def compute_statistical_errors(rows: pd.DataFrame) -> Array:
    """Return the error from the statistics of data and simulation together."""
    return np.hypot(rows["error_statistics_data"], rows["error_statistics_simulation"]).to_numpy()


def _get_pt_edges(rows: pd.DataFrame) -> Array:
    return np.unique(rows[["pt_min", "pt_max"]])


def draw_factors(rows: pd.DataFrame, title: str) -> Figure:
    """Draw the factors against pT, from the table's `rows` of one working point and |η| bin."""
    figure, panels = create_panels(2, 1, size=(6.4, 5.8), sharex=True)
    edges = _get_pt_edges(rows)
    centres = (edges[:-1] + edges[1:]) / 2
    for panel, flavour in zip(panels, MEASURED_FLAVOURS, strict=True):
        flavour_rows = rows[rows["flavour"] == flavour]
        factors, errors = flavour_rows[["scale_factor", "error"]].to_numpy().T
        colour = _FLAVOUR_COLOURS[flavour]
        panel.axhline(1, color="grey", linewidth=1, linestyle=":")
        band = panel.bar(
            centres, 2 * errors, np.diff(edges), factors - errors, color=colour, alpha=0.3
        )
        points = panel.errorbar(
            centres,
            factors,
            compute_statistical_errors(flavour_rows),
            np.diff(edges) / 2,
            fmt="o",
            color=colour,
        )
        for centre in centres[np.isnan(factors)]:
            panel.text(
                centre,
                0.5,
                "not measured",
                transform=panel.get_xaxis_transform(),
                rotation=90,
                ha="center",
                va="center",
                fontsize=11,
                backgroundcolor="white",
            )
        panel.use_sticky_edges = False
        panel.margins(y=0.35)
        panel.set(ylabel=f"{flavour.capitalize()} factor", xlim=edges[[0, -1]])
        panel.legend([points, band], ["Statistical error", "Total error"], ncols=2, loc=1)
    panels[0].set_title(title, loc="left")
    panels[1].set_xlabel(PT_LABEL)
    return figure


def draw_error_budget(rows: pd.DataFrame, source_names: Sequence[str], title: str) -> Figure:
    """Draw each source's error against pT, for one working point and |η| bin."""
    figure, panels = create_panels(1, 2, size=(12.8, 4.6))
    edges = _get_pt_edges(rows)
    errors = rows[[f"error_{name}" for name in source_names]].set_axis(source_names, axis=1)
    importance = errors.div(rows["error"], axis=0).max().sort_values(ascending=False)
    ranked = list(importance.index[importance > 1e-6])
    curves = {name: errors[name] for name in source_names if name in ranked[:MAX_BUDGET_SOURCES]}
    if remaining := ranked[MAX_BUDGET_SOURCES:]:
        curves["other sources"] = (errors[remaining] ** 2).sum(axis=1, min_count=1) ** 0.5
    # A source has the same style in every figure.
    style_indices = {name: index for index, name in enumerate(source_names)}
    for panel, flavour in zip(panels, MEASURED_FLAVOURS, strict=True):
        is_flavour = rows["flavour"] == flavour
        total = rows["error"][is_flavour]
        panel.stairs(total, edges, baseline=None, color="black", linewidth=2.6, label="total")
        for name, values in curves.items():
            index = style_indices.get(name, len(source_names))
            style = {"color": get_colour(index), "linestyle": _LINE_STYLES[index % 3]}
            panel.stairs(values[is_flavour], edges, baseline=None, label=name, lw=1.8, **style)
        panel.margins(y=0.1)
        panel.set(xlabel=PT_LABEL, ylabel=f"Error of the {flavour} factor", xlim=edges[[0, -1]])
        panel.set_ylim(bottom=0)
    panels[0].set_title(title, loc="left")
    panels[1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def draw_overlay(overlay: ScoreOverlay, score_name: str) -> Figure:
    """Draw one region's score in data and simulation, before and after the correction."""
    figure, panels = create_panels(
        2, 2, size=(12.8, 5.8), sharex=True, sharey="row", height_ratios=(3, 1.2)
    )
    stages = {"Before": overlay.before, "After": overlay.after}
    for (upper, lower), (stage, simulation) in zip(panels.T, stages.items(), strict=True):
        _draw_comparison(upper, lower, overlay, simulation)
        upper.set_title(
            f"{stage}: χ² = {simulation.chi2:.0f} in {len(overlay.data)} bins", loc="left"
        )
        lower.set(xlabel=score_name, xlim=overlay.edges[[0, -1]])
    highest = max(overlay.data.max(), overlay.before.sums.sum(axis=0).max())
    panels[0, 0].set(ylabel="Jets (weighted)", ylim=(0, 1.45 * highest))
    panels[0, 0].legend(
        ncols=3, loc="upper left", title=shorten_label(overlay.region), alignment="left"
    )
    low, high = panels[1, 0].get_ylim()
    panels[1, 0].set(ylabel="Data / sim.", ylim=(np.clip(low, 0, 0.75), np.clip(high, 1.25, 4)))
    return figure


def _draw_comparison(
    upper: Any, lower: Any, overlay: ScoreOverlay, simulation: SimulatedHistogram
) -> None:
    edges = overlay.edges
    centres = (edges[:-1] + edges[1:]) / 2
    total = np.zeros(len(centres))
    for flavour, histogram in reversed(list(zip(FLAVOUR_NAMES, simulation.sums, strict=True))):
        if histogram.any():
            style = {"color": _FLAVOUR_COLOURS[flavour], "label": flavour.replace("_", " ")}
            upper.stairs(total + histogram, edges, baseline=total, fill=True, alpha=0.6, **style)
            total = total + histogram
    marker = {"fmt": "o", "color": "black", "markersize": 4, "linewidth": 1.2}
    upper.errorbar(centres, overlay.data, overlay.data_errors, label="data", **marker)
    total = np.where(total > 0, total, np.nan)
    band = simulation.errors / total
    lower.stairs(1 + band, edges, baseline=1 - band, fill=True, color="lightgrey")
    lower.use_sticky_edges = False
    lower.axhline(1, color="grey", linewidth=1)
    lower.errorbar(centres, overlay.data / total, overlay.data_errors / total, **marker)


def draw_correlations(covariance: Array, working_point_names: Sequence[str]) -> Figure:
    """Draw the correlations of the table's rows, ordered by working point, flavour and bin."""
    row_count, block_count = len(covariance), len(working_point_names) * len(MEASURED_FLAVOURS)
    by_flavour = np.arange(row_count).reshape(len(working_point_names), -1, len(MEASURED_FLAVOURS))
    order = by_flavour.swapaxes(1, 2).ravel()
    errors = np.sqrt(np.diag(covariance))
    correlations = (covariance / np.outer(errors, errors))[np.ix_(order, order)]
    figure, panel = create_panels(size=(7.6, 6.4))
    extent = (0, block_count, block_count, 0)
    image = panel.imshow(correlations, vmin=-1, vmax=1, cmap="RdBu_r", extent=extent)
    names = [f"{name}: {flavour}" for name in working_point_names for flavour in MEASURED_FLAVOURS]
    panel.set_xticks(np.arange(block_count) + 0.5, names, rotation=45, ha="right", fontsize=11)
    panel.set_yticks(np.arange(block_count) + 0.5, names, fontsize=11)
    panel.tick_params(which="both", length=0)
    panel.set_facecolor("lightgrey")
    for boundary in range(1, block_count):
        panel.axhline(boundary, color="black", linewidth=0.5)
        panel.axvline(boundary, color="black", linewidth=0.5)
    figure.colorbar(image, label="Correlation of the total errors")
    return figure
