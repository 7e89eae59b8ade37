"""Figures of ROC curves, learning curves and output distributions."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from weakjets.evaluation.curves import EFFICIENCY_GRID, RocSummary
from weakjets.jets.kinematics import Array
from weakjets.report.style import (
    COLOURS,
    GLUON_COLOUR,
    QUARK_COLOUR,
    create_panel_grid,
    create_panels,
    format_log_axis,
    shorten_label,
)

MIN_DRAWN_EFFICIENCY = 0.2


@dataclass(frozen=True)
class CurveSeries:
    """One line of a figure: the median of one or more repeats of a curve.

    Attributes:
        name: The legend's entry.
        repeats: The curves.
        colour: The tagger's colour.
        is_label_free: Whether the curves come from mixtures. The band is then the total error;
            for several repeats with labels, it spans their quartiles.
        line_style: A Matplotlib line style.
    """

    name: str
    repeats: Sequence[RocSummary]
    colour: Any
    is_label_free: bool = False
    line_style: str = "-"

    @property
    def label(self) -> str:
        """The name with the AUC."""
        auc, error = np.median([(curve.auc, curve.auc_error) for curve in self.repeats], axis=0)
        return f"{shorten_label(self.name)} ({auc:.3f} ± {error:.3f})"

    @property
    def band(self) -> Array:
        """The lower edge, centre and upper edge of the gluon efficiency on `EFFICIENCY_GRID`."""
        curves = [curve.gluon_efficiency for curve in self.repeats]
        quartiles = np.quantile(curves, [0.25, 0.5, 0.75], axis=0)
        if len(curves) > 1 and not self.is_label_free:
            return quartiles
        errors = np.median([curve.gluon_efficiency_error for curve in self.repeats], axis=0)
        return quartiles[1] + np.outer([-1, 0, 1], errors)

    @property
    def rejection_band(self) -> Array:
        """1 / `band`, with NaN wherever a repeat has only a limit."""
        has_rejection = np.all([curve.has_rejection for curve in self.repeats], axis=0)
        is_drawn = has_rejection & (EFFICIENCY_GRID >= MIN_DRAWN_EFFICIENCY)
        return 1 / np.where(is_drawn, self.band, np.nan)


def draw_roc_curves(all_series: Sequence[CurveSeries]) -> Figure:
    """Return the figure of 1 - gluon efficiency against quark efficiency."""
    figure, ax = create_panels(size=(6.6, 6.2))
    for series in all_series:
        _draw_band(ax, 1 - series.band, series, series.label)
    ax.set(xlabel="Quark efficiency", ylabel="1 − gluon efficiency", xlim=(0, 1), ylim=(0, 1.05))
    ax.legend(loc="lower left", title="Curve (AUC)", title_fontsize=11, alignment="left")
    return figure


def draw_rejection_curves(all_series: Sequence[CurveSeries]) -> Figure:
    """Return the figure of the gluon rejection; for several series, with ratios to the first."""
    height_ratios = [3, 1] if len(all_series) > 1 else [1]
    figure, grid = create_panels(
        len(height_ratios), 1, (6.6, 6.2), sharex=True, squeeze=False, height_ratios=height_ratios
    )
    ax, bottom = grid[0, 0], grid[-1, 0]
    reference = all_series[0].rejection_band[1]
    for series in all_series:
        _draw_band(ax, series.rejection_band, series, shorten_label(series.name))
        if bottom is not ax:
            _draw_band(bottom, series.rejection_band / reference, series)
            bottom.set_ylabel("Ratio")
    highest = np.nanmax([series.rejection_band for series in all_series], initial=5)
    # The factor leaves room for the legend.
    ax.set(yscale="log", ylabel="Gluon rejection", ylim=(0.9, 2 * highest))
    format_log_axis(ax.yaxis)
    ax.legend(loc="upper right")
    bottom.set(xlabel="Quark efficiency", xlim=(MIN_DRAWN_EFFICIENCY, 1))
    return figure


def draw_learning_curves(
    histories: Mapping[str, Sequence[Mapping[str, list[float]]]],
    colours: Mapping[str, Any] | None = None,
) -> Figure:
    """Return a panel for each tagger's repeats, with the metric that early stopping used."""
    figure, axes = create_panel_grid(len(histories))
    for ax, (name, repeats) in zip(axes, histories.items(), strict=True):
        uses_auc = "validation_auc" in repeats[0]
        keys = {"training": "loss", "validation": "validation_loss"}
        if uses_auc:
            keys = {"validation": "validation_auc"}
        colour = COLOURS[0] if colours is None else colours[name]
        for split, key in keys.items():
            style = ".-" if split == "validation" else ":"
            for history in repeats:
                epochs = np.arange(len(history[key])) + 1
                [line] = ax.plot(epochs, history[key], style, color=colour, ms=4, lw=1.3)
            line.set_label(split)
        ax.set(xlabel="Epoch", ylabel="AUC" if uses_auc else "Loss")
        ax.set_title(textwrap.fill(name, 36), fontsize=12)
        ax.locator_params(nbins=5)
        ax.locator_params(axis="x", integer=True)
    axes[0].legend()
    return figure


def draw_output_distributions(outputs: Mapping[str, Sequence[Mapping[str, list[float]]]]) -> Figure:
    """Return each tagger's output for quark and for gluon jets, averaged over its repeats."""
    figure, axes = create_panel_grid(len(outputs))
    for ax, (name, repeats) in zip(axes, outputs.items(), strict=True):
        for flavour, colour in (("quark", QUARK_COLOUR), ("gluon", GLUON_COLOUR)):
            fractions = np.mean([repeat[flavour] for repeat in repeats], axis=0)
            edges = np.linspace(0, 1, len(fractions) + 1)
            ax.stairs(fractions, edges, color=colour, lw=1.8, label=flavour)
        ax.set(xlabel="Output", ylabel="Fraction of jets", xlim=(-0.02, 1.02))
        ax.set_title(textwrap.fill(name, 36), fontsize=12)
        ax.margins(y=0.15)
    axes[0].legend(loc="upper center", ncols=2)
    return figure


def _draw_band(ax: Any, band: Array, series: CurveSeries, label: str | None = None) -> None:
    ax.plot(EFFICIENCY_GRID, band[1], ls=series.line_style, color=series.colour, label=label)
    ax.fill_between(EFFICIENCY_GRID, band[0], band[2], color=series.colour, alpha=0.25, lw=0)
