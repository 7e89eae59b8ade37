"""One column of a study's summary against another, beside any published values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from weakjets.config.figures import FigureConfig
from weakjets.report.style import COLOURS, create_panels, format_log_axis, get_colour, shorten_label

_AXIS_TITLES = {
    "auc": "AUC",
    "auc_label_free": "AUC without labels",
    "batch_size": "Batch size",
    "f1": "Quark fraction f₁",
    "mixtures": "Mixtures",
    "n_mixtures": "Number of mixtures",
    "n_train": "Training jets",
    "rejection_30": "Rejection at 30%",
    "rejection_50": "Rejection at 50%",
    "stated_f1": "Stated f₁",
    "train_seconds": "Training time [s]",
}
_MARKERS = "osD^v"


def draw_scan(
    summary: pd.DataFrame,
    config: FigureConfig,
    published: Sequence[Mapping[str, Any]],
    training_colours: Mapping[str, Any],
) -> Figure:
    """Return the scan of `config`. A training's line has its colour in `training_colours`."""
    figure, ax = create_panels(size=(6.6, 5.6))
    rows = summary[summary["training"].isin(config.trainings)] if config.trainings else summary
    rows = rows.dropna(subset=[config.x, config.y])
    keys = list(config.group)
    groups = list(rows.groupby(keys, sort=False, dropna=False)) if keys else [((), rows)]
    identities = [dict(zip(keys, values, strict=True)) for values, _ in groups]
    labels = [_describe_group(identity) for identity in identities]
    colours = [get_colour(index) for index in range(len(groups))]
    if all(label in training_colours for label in labels):
        colours = [training_colours[label] for label in labels]
    is_numeric = pd.api.types.is_numeric_dtype(rows[config.x])
    for index, (_, group) in enumerate(groups):
        marker = _MARKERS[index // len(COLOURS) % len(_MARKERS)]
        style = {"color": colours[index], "marker": marker, "ls": "-" if is_numeric else "none"}
        _draw_group(ax, group, config, style | {"label": shorten_label(labels[index])})
        matching = [row for row in published if identities[index].items() <= row.items()]
        _draw_published(ax, matching, config, style | {"ls": ":" if is_numeric else "none"})
    if config.published:
        ax.errorbar([], [], fmt="ko:", mfc="white", lw=1.2, label=config.published.credit)
    _format_axes(ax, rows, config, is_numeric)
    if len(rows) and (keys or config.published):
        figure.legend(loc="outside lower center", ncols=2)
    return figure


def _describe_group(identity: Mapping[str, Any]) -> str:
    return ", ".join(
        value if isinstance(value, str) else f"{key} = {value:g}" for key, value in identity.items()
    )


def _draw_group(ax: Any, rows: pd.DataFrame, config: FigureConfig, style: dict[str, Any]) -> None:
    points = pd.to_numeric(rows[config.y], errors="coerce").groupby(rows[config.x])
    low, median, high = (points.quantile(quantile) for quantile in (0.25, 0.5, 0.75))
    values = median
    bars: Any = [median - low, high - median]
    if config.statistic == "iqr":
        values, bars = high - low, None
    elif config.y == "auc_label_free":
        bars = rows["auc_label_free_error"].groupby(rows[config.x]).median()
    ax.errorbar(median.index, values, bars, capsize=3, zorder=3, **style)


def _draw_published(
    ax: Any, rows: Sequence[Mapping[str, Any]], config: FigureConfig, style: dict[str, Any]
) -> None:
    if rows:
        x, y = ([row[str(name)] for row in rows] for name in (config.x, config.y))
        errors = np.array([row.get(f"{config.y}_error") for row in rows], float)
        ax.errorbar(x, y, errors, mfc="white", lw=1.2, **style)


def _format_axes(ax: Any, rows: pd.DataFrame, config: FigureConfig, is_numeric: bool) -> None:
    x_title, y_title = (_AXIS_TITLES.get(str(name), name) for name in (config.x, config.y))
    ax.set_xlabel(x_title)
    ax.set_ylabel(f"Interquartile range: {y_title}" if config.statistic == "iqr" else y_title)
    if not is_numeric:
        ax.margins(x=0.5 / max(rows[config.x].nunique() - 1, 1))
        ax.tick_params(axis="x", which="minor", bottom=False, top=False)
    elif config.log_x and len(rows):
        ax.set_xscale("log")
        format_log_axis(ax.xaxis)
    else:
        # A power of ten at the axis's end would overlap its title.
        ax.xaxis.set_major_formatter("{x:,.10g}")
        ax.locator_params(axis="x", nbins=5)
