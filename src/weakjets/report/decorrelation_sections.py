"""The sections of a report that show what a decorrelation achieves and costs."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from weakjets.evaluation.curves import RocSummary
from weakjets.evaluation.decorrelation import DecorrelationResult, QuartileEfficiencies
from weakjets.evaluation.measurement import Measurement
from weakjets.report.curve_figures import CurveSeries, draw_rejection_curves
from weakjets.report.mixture_figures import FLAVOUR_COLOURS, add_shared_legend
from weakjets.report.page import (
    MISSING,
    Section,
    Table,
    format_rejection,
    format_sentence,
    format_with_error,
)
from weakjets.report.style import create_panel_grid, get_colour, get_column_title

_TITLE = "Decorrelation"
_METHOD_NOTE = (
    "Before is the network's own score, and after is the tagger's; each is cut at the stated "
    "overall quark efficiency. The quartiles are those of the target jets, and a deviation is from "
    "their overall efficiency. The error of a change accounts for the shared jets."
)
_FOLD_NOTE = (
    " Each fold's map was fitted to the other folds, so the fluctuations of these jets largely "
    "cancel: the true deviations are about as large as the errors."
)


def build_decorrelation_section(
    result: DecorrelationResult, curve: RocSummary, method: str
) -> Section:
    """Return the section on one tagger, whose `curve` and `result` were measured by `method`."""
    series = [
        CurveSeries("before", [result.roc_before], "0.3", line_style="--"),
        CurveSeries("decorrelated", [curve], get_colour(0)),
    ]
    fold_note = _FOLD_NOTE if result.is_cross_validated else ""
    return Section(
        _TITLE,
        f"The target is a flat efficiency of {result.target} jets in {', '.join(result.edges)}. "
        f"These results are {method}, on unseen jets. {_METHOD_NOTE}{fold_note}",
        alerts=list(map(format_sentence, result.warnings)),
        tables=[_tabulate_costs(result), _tabulate_quartiles(result)],
        figures={
            "decorrelation": _draw_quartiles(result),
            "decorrelation_cost": draw_rejection_curves(series),
        },
    )


def build_study_decorrelation_section(
    results: Mapping[str, tuple[DecorrelationResult, str]],
) -> Section:
    """Return the section on several taggers, from each one's name, result and method."""
    section = Section(_TITLE, f"The first repeat of each decorrelated training. {_METHOD_NOTE}")
    costs, quartiles = [], []
    for name, (result, method) in results.items():
        costs += [{"Training": name, "Measured": method, **r} for r in _tabulate_costs(result)]
        quartiles += [{"Training": name, **row} for row in _tabulate_quartiles(result)]
        section.alerts += [f"{name}: {message}." for message in result.warnings]
        if result.is_cross_validated:
            section.alerts.append(f"{name}:{_FOLD_NOTE}")
    section.tables = [costs, quartiles]
    name, (first, _) = next(iter(results.items()))
    section.text += f" The figure shows {name}."
    section.figures["decorrelation"] = _draw_quartiles(first)
    return section


def _tabulate_costs(result: DecorrelationResult) -> Table:
    return [
        {
            "Working point": f"{point.quark_efficiency:.0%} quark",
            "Gluon rejection before": format_rejection(point.rejection_before),
            "Gluon rejection after": format_rejection(point.rejection_after),
            "Gluon efficiency change": _format_change(point.gluon_efficiency_change),
            "AUC before": format_with_error(result.roc_before.auc, result.roc_before.auc_error, 3),
            "AUC change": _format_change(result.auc_change),
        }
        for point in result.points
    ]


def _format_change(change: Measurement) -> str:
    return f"{change.value:+.3f} ± {change.error:.3f}"


def _tabulate_quartiles(result: DecorrelationResult) -> Table:
    return [
        {"Working point": f"{point.quark_efficiency:.0%} quark", "Column": name}
        | {"Score": stage, "Efficiency of": f"{result.target} jets"}
        | _format_quartiles(point[stage][name], result.target)
        for point in result.points
        for name in result.edges
        for stage in ("before", "after")
    ]


def _format_quartiles(profile: QuartileEfficiencies, target: str) -> dict[str, str]:
    cells = [format_with_error(value, error, 3) for value, error in profile.by_class[target]]
    cells += [MISSING] * (4 - len(cells))
    deviation = MISSING if profile.max_deviation is None else f"{profile.max_deviation:.3f}"
    row = {f"Quartile {number}": cell for number, cell in enumerate(cells, 1)}
    return row | {"Largest deviation": deviation}


def _draw_quartiles(result: DecorrelationResult) -> Figure:
    """Return a panel for each column and working point, with each class before and after."""
    panels = [(name, point) for name in result.edges for point in result.points]
    figure, axes = create_panel_grid(len(panels))
    for ax, (name, point) in zip(axes, panels, strict=True):
        edges = result.edges[name]
        positions = np.arange(len(edges) - 1) + 0.5
        for stage, shift, style in (("before", -0.07, "o:"), ("after", 0.07, "o-")):
            for jets, estimates in point[stage][name].by_class.items():
                colour = FLAVOUR_COLOURS.get(jets, "0.3")
                values, errors = np.array(estimates, float).T
                ax.errorbar(
                    positions + shift,
                    values,
                    errors,
                    fmt=style,
                    ms=4,
                    lw=1.3,
                    color=colour,
                    mfc="white" if stage == "before" else colour,
                    label=f"{jets} jets, {stage}",
                )
        ax.set_xticks(range(len(edges)), [f"{edge:.3g}" for edge in edges])
        ax.set_xticks([], minor=True)
        ax.set(xlabel=get_column_title(name), ylabel="Efficiency", ylim=(-0.05, 1.05))
        ax.set_title(f"{point.quark_efficiency:.0%} working point", fontsize=12)
    add_shared_legend(figure, axes)
    return figure
