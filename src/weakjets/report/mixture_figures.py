"""Figures of scores, efficiencies and inputs in mixtures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from weakjets.evaluation.distributions import PureDistributions
from weakjets.evaluation.performance import Performance
from weakjets.evaluation.profiles import Estimates
from weakjets.report.style import (
    GLUON_COLOUR,
    QUARK_COLOUR,
    create_panel_grid,
    create_panels,
    format_log_axis,
    get_column_title,
    get_mixture_colour,
    shorten_label,
)

MAX_DRAWN_MIXTURES = 8
MAX_DRAWN_INPUTS = 12
FLAVOUR_COLOURS = {"quark": QUARK_COLOUR, "gluon": GLUON_COLOUR}


def draw_score_distributions(performance: Performance) -> Figure:
    """Return the mixtures' scores and, unless they are withheld, the unmixed distributions."""
    pure = None if performance.uses_labels else performance.pure_scores
    figure, grid = create_panels(1, 2 if pure else 1, (12 if pure else 6.6, 5.2), squeeze=False)
    for fractions, style in _pair_with_styles(performance.score_shares, performance):
        grid[0, 0].stairs(fractions, performance.score_edges, lw=1.8, **style)
    if pure:
        _draw_pure_points(grid[0, 1], pure)
    for ax in grid.flat:
        ax.set(xlabel="Score", ylabel="Fraction of jets")
        ax.margins(y=0.3)
        ax.legend(loc="upper right")
    return figure


def draw_pure_distributions(pure: PureDistributions, observable: str, y_title: str) -> Figure:
    """Return the unmixed distributions of `observable`."""
    figure, ax = create_panels(size=(6.6, 5.4))
    _draw_pure_points(ax, pure)
    ax.set(xlabel=get_column_title(observable), ylabel=y_title)
    ax.margins(y=0.2)
    ax.legend(loc="upper right")
    return figure


def draw_score_profiles(performance: Performance) -> Figure:
    """Return a panel for each column, with the mixtures' mean scores."""
    figure, axes = create_panel_grid(len(performance.profiles))
    for ax, (name, profile) in zip(axes, performance.profiles.items(), strict=True):
        for means, style in _pair_with_styles(profile.means, performance):
            _draw_estimates(ax, profile.edges, means, **style)
        _format_profile_axis(ax, name, profile.edges)
        ax.set_ylabel("Mean score")
    add_shared_legend(figure, axes)
    return figure


def draw_efficiency_profiles(performance: Performance) -> Figure:
    """Return a panel for each column, with the efficiencies of the 50% working point."""
    figure, axes = create_panel_grid(len(performance.efficiency_profiles))
    for ax, (name, profile) in zip(axes, performance.efficiency_profiles.items(), strict=True):
        for flavour, colour in FLAVOUR_COLOURS.items():
            if profile[flavour] is not None:
                label = f"{flavour} jets"
                _draw_estimates(ax, profile.edges, profile[flavour], color=colour, label=label)
        if not performance.uses_labels:
            for estimates, style in _pair_with_styles(profile.mixtures, performance):
                _draw_estimates(ax, profile.edges, estimates, mfc="white", lw=0.8, **style)
        _format_profile_axis(ax, name, profile.edges)
        ax.set(ylabel="Efficiency", ylim=(-0.05, 1.05))
    add_shared_legend(figure, axes)
    return figure


def draw_inputs(performance: Performance) -> Figure:
    """Return a panel for each input, with its distribution in each mixture."""
    inputs = list(performance.inputs.items())[:MAX_DRAWN_INPUTS]
    figure, axes = create_panel_grid(len(inputs))
    for ax, (name, histograms) in zip(axes, inputs, strict=True):
        for fractions, style in _pair_with_styles(histograms.fractions, performance):
            ax.stairs(fractions, histograms.edges, lw=1.6, **style)
        ax.set(xlabel=get_column_title(name), ylabel="Fraction of jets")
        ax.locator_params(nbins=5)
    add_shared_legend(figure, axes)
    return figure


def _pair_with_styles(rows: Sequence[Any], performance: Performance) -> list[tuple[Any, Any]]:
    """Return the row, colour and label of each drawn mixture, evenly spaced if there are many."""
    count = min(len(rows), MAX_DRAWN_MIXTURES)
    colours = [get_mixture_colour(index) for index in range(count)]
    if performance.uses_labels:
        colours = list(FLAVOUR_COLOURS.values())
    indices = np.linspace(0, len(rows) - 1, count).round().astype(int)
    return [
        (rows[index], {"color": colour, "label": shorten_label(performance.sample_names[index])})
        for index, colour in zip(indices, colours, strict=True)
    ]


def _draw_pure_points(ax: Any, pure: PureDistributions) -> None:
    for flavour, colour in FLAVOUR_COLOURS.items():
        estimates = np.stack([pure[flavour], pure[f"{flavour}_error"]], axis=1).tolist()
        _draw_estimates(ax, pure.edges, estimates, color=colour, label=f"{flavour}, unmixed")
    ax.axhline(0, color="grey", lw=0.8)


def _draw_estimates(ax: Any, edges: Sequence[float], estimates: Estimates, **style: Any) -> None:
    values, errors = np.array(estimates, float).reshape(-1, 2).T
    half_widths = np.diff(edges) / 2
    ax.errorbar(edges[:-1] + half_widths, values, errors, half_widths, fmt="o", ms=4, **style)


def _format_profile_axis(ax: Any, name: str, edges: Sequence[float]) -> None:
    ax.set_xlabel(get_column_title(name))
    if name == "pt" and 0 < 4 * edges[0] < edges[-1]:
        ax.set_xscale("log")
        format_log_axis(ax.xaxis, (1, 2, 5))


def add_shared_legend(figure: Any, axes: Sequence[Any]) -> None:
    """Add one legend for all `axes`, at their right."""
    entries: dict[str, Any] = {}
    for ax in axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.set_figwidth(figure.get_figwidth() + 0.6 + 0.075 * max(map(len, entries)))
    figure.legend(entries.values(), entries.keys(), loc="outside right center")
