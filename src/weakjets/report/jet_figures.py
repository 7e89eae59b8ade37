"""Figures of labelled jets: their mean images and observables."""

from collections.abc import Mapping

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from weakjets.evaluation.profiles import MixtureHistograms
from weakjets.jets.images import PIXEL_WIDTH, SIDE
from weakjets.jets.kinematics import Array
from weakjets.report.mixture_figures import FLAVOUR_COLOURS
from weakjets.report.style import (
    create_panel_grid,
    create_panels,
    format_log_axis,
    get_column_title,
)

MIN_DRAWN_INTENSITY, MAX_DRAWN_INTENSITY = 1e-5, 0.3


def draw_mean_images(images: Mapping[str, Array]) -> Figure:
    """Return a panel for each flavour's mean image."""
    figure, axes = create_panels(1, len(images), (11, 4.8), sharey=True)
    half_width = SIDE * PIXEL_WIDTH / 2
    for ax, (flavour, image) in zip(axes, images.items(), strict=True):
        drawn = ax.imshow(
            np.clip(image, MIN_DRAWN_INTENSITY, None),
            origin="lower",
            extent=[-half_width, half_width] * 2,
            norm=LogNorm(MIN_DRAWN_INTENSITY, MAX_DRAWN_INTENSITY),
            cmap="viridis",
        )
        ax.set(title=f"{flavour.capitalize()} jets", xlabel="Δ rapidity")
    axes[0].set_ylabel("Δφ")
    colour_bar = figure.colorbar(drawn, ax=axes, label="Mean fraction of the jet's pT")
    format_log_axis(colour_bar.ax.yaxis, (1,))
    return figure


def draw_observables(observables: Mapping[str, MixtureHistograms]) -> Figure:
    """Return a panel for each observable, whose histograms are those of quark and gluon jets."""
    figure, axes = create_panel_grid(len(observables))
    for ax, (name, histograms) in zip(axes, observables.items(), strict=True):
        for fractions, flavour in zip(histograms.fractions, FLAVOUR_COLOURS, strict=True):
            colour = FLAVOUR_COLOURS[flavour]
            ax.stairs(fractions, histograms.edges, color=colour, label=flavour, lw=1.8)
        ax.set(xlabel=get_column_title(name), ylabel="Fraction of jets")
        ax.locator_params(nbins=5)
    axes[0].legend()
    return figure
