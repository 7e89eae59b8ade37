"""The sections of a study's report."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from weakjets.config.figures import FigureConfig
from weakjets.evaluation.training_evaluation import TrainingEvaluation
from weakjets.evaluation.working_points import Rejection
from weakjets.report import curve_figures
from weakjets.report.curve_figures import CurveSeries
from weakjets.report.decorrelation_sections import build_study_decorrelation_section
from weakjets.report.page import (
    MISSING,
    Section,
    Table,
    drop_empty_columns,
    format_rejection,
    format_with_error,
)
from weakjets.report.performance_sections import (
    build_closure_table,
    build_fractions_table,
    build_scores_section,
)
from weakjets.report.scan_figures import draw_scan
from weakjets.report.style import COLOURS, get_colour, is_math_text
from weakjets.report.summary import REJECTION_PERCENTS, build_medians_table, build_summary_table

MAX_DRAWN_TAGGERS = len(COLOURS)
_LINE_STYLES = ("-", "-.", ":")


def get_tagger_name(row: Mapping[str, Any]) -> str:
    """Return the name of a row's training, with its variant."""
    return f"{row['training']}, {row['variant']}" if row["variant"] else str(row["training"])


class StudyReport:
    """The tables and sections of a study. Each tagger has one colour in all figures.

    Args:
        rows: The planned columns of summary.csv, for each repeat of each training.
        evaluations: The evaluation of each.

    Attributes:
        summary: The table summary.csv.
        medians: The table medians.csv.
    """

    def __init__(
        self, rows: Sequence[Mapping[str, Any]], evaluations: Sequence[TrainingEvaluation]
    ) -> None:
        self.summary = build_summary_table(rows, evaluations)
        self.medians = build_medians_table(self.summary)
        self._repeats: dict[str, list[TrainingEvaluation]] = {}
        for row, evaluation in zip(rows, evaluations, strict=True):
            self._repeats.setdefault(get_tagger_name(row), []).append(evaluation)
        self._indices = {name: index for index, name in enumerate(self._repeats)}
        self._colours = {name: get_colour(index) for name, index in self._indices.items()}

    def build_results_section(self, test_names: Sequence[str]) -> Section:
        """Return the table of medians, and the curves. `test_names` are the labelled samples."""
        table = [_format_medians(row) for row in self.medians.to_dict("records")]
        section = Section(
            "Results",
            "Medians over repeats, with the statistical error of the jets that they come from. "
            "Rejection is 1 / gluon efficiency at the stated quark efficiency. The AUC without "
            "labels comes from the unseen jets of each training's own mixtures. Bands are ±1σ, or "
            "span the quartiles of repeats with labels. Ratios are to the first tagger.",
            tables=[drop_empty_columns(table)],
        )
        if test_names:
            section.text += f" The test samples are {', '.join(test_names)}."
        if len(self._repeats) > MAX_DRAWN_TAGGERS:
            section.text += f" Curves are drawn for the first {MAX_DRAWN_TAGGERS} trainings."
        for row in self.summary[self.summary["status"] != "ok"].to_dict("records"):
            name = get_tagger_name(row)
            section.alerts.append(
                f"{name}, repeat {row['repeat']} ({row['tagger']}) {row['status']}"
            )
        series = self._build_series(self._repeats) or self._build_series(self._repeats, True)
        if series:
            section.figures["roc"] = curve_figures.draw_roc_curves(series)
            section.figures["rejection"] = curve_figures.draw_rejection_curves(series)
        return section

    def build_requested_sections(
        self, configs: Sequence[FigureConfig], published: Sequence[Table]
    ) -> list[Section]:
        """Return the section with the figures that the study's config requests, if any."""
        section = Section(
            "Figures",
            "Medians over repeats. Bars and bands span the quartiles; for results without labels "
            "and for single curves, they are ±1σ.",
        )
        for number, (config, rows) in enumerate(zip(configs, published, strict=True), 1):
            figure = self._draw_requested_figure(config, rows)
            if figure is None:
                section.alerts.append(f"Figure {number} has no labelled test results to show.")
                continue
            _set_title(figure, config)
            section.figures[f"{config.kind}_{number}"] = figure
        return [section] if configs else []

    def build_label_free_sections(self) -> list[Section]:
        """Return every withheld result, and the details of one tagger for each set of mixtures."""
        section = Section(
            "Without labels",
            "What can be known from unlabelled test mixtures alone, for one tagger on each set of "
            "mixtures. Operational fractions take the score's purest tails to be pure, so they lie "
            "closer together than the stated ones.",
        )
        for name, repeats in self._repeats.items():
            verdicts = [r.label_free.verdict for r in repeats if r.label_free is not None]
            if withheld := list(filter(None, verdicts)):
                count = f"{len(withheld)} of {len(repeats)} repeats"
                section.alerts.append(f"{name}, withheld in {count}: {withheld[0]}.")
        mixture_names = self._choose_representatives()
        performances = self._collect(mixture_names, lambda repeat: repeat.label_free)
        if not performances:
            return [section] if section.alerts else []
        for build_table in (build_fractions_table, build_closure_table):
            rows = [
                {"Mixtures": mixture_names[name], "Tagger": name, **row}
                for name, (first, *_) in performances.items()
                for row in build_table(first)
            ]
            section.tables.append(drop_empty_columns(rows))
        if series := self._pair_with_truth(self._build_series(performances, True)):
            section.figures["roc_label_free"] = curve_figures.draw_roc_curves(series)
        name, (first, *_) = next(iter(performances.items()))
        return [section, build_scores_section(first, f"Scores of {name}")]

    def build_decorrelation_sections(self) -> list[Section]:
        """Return the section on the decorrelated taggers, with labels where there are any."""

        def get_result(repeat: TrainingEvaluation) -> Any:
            if repeat.labelled_decorrelation is not None:
                return repeat.labelled_decorrelation, "from labels"
            if repeat.label_free is not None and repeat.label_free.decorrelation is not None:
                return repeat.label_free.decorrelation, repeat.label_free.method
            return None

        results = {
            name: first for name, (first, *_) in self._collect(self._repeats, get_result).items()
        }
        return [build_study_decorrelation_section(results)] if results else []

    def build_learning_sections(self) -> list[Section]:
        """Return the section with the learning curves, if any tagger has epochs."""

        def get_history(repeat: TrainingEvaluation) -> Any:
            return repeat.info.history if repeat.info and repeat.info.history["loss"] else None

        if not (histories := self._collect(self._repeats, get_history)):
            return []
        figure = curve_figures.draw_learning_curves(histories, self._colours)
        return [Section("Learning", figures={"learning": figure})]

    def build_taggers_section(self) -> Section:
        """Return the hash and the directory of every tagger."""
        rows = [
            {
                "Training": get_tagger_name(row),
                "Repeat": row["repeat"],
                "Hash": row["tagger_hash"],
                "Directory": row["tagger"],
            }
            for row in self.summary.dropna(subset="tagger_hash").to_dict("records")
        ]
        return Section("Taggers", tables=[rows])

    def _collect(
        self, names: Iterable[str], get_part: Callable[[TrainingEvaluation], Any]
    ) -> dict[str, list[Any]]:
        """Return the repeats' parts, for the first of `names` that have any."""
        parts = ((name, list(filter(None, map(get_part, self._repeats[name])))) for name in names)
        return dict(itertools.islice((item for item in parts if item[1]), MAX_DRAWN_TAGGERS))

    def _build_series(self, names: Iterable[str], is_label_free: bool = False) -> list[CurveSeries]:
        curves = self._collect(
            names, lambda repeat: repeat.label_free_curve if is_label_free else repeat.truth_curve
        )
        series = []
        for name, repeats in curves.items():
            line_style = _LINE_STYLES[self._indices[name] // len(COLOURS) % len(_LINE_STYLES)]
            series.append(
                CurveSeries(name, repeats, self._colours[name], is_label_free, line_style)
            )
        return series

    def _pair_with_truth(self, all_series: Sequence[CurveSeries]) -> list[CurveSeries]:
        """Return each label-free series, followed by the same jets' curve from labels."""
        paired = []
        for series in all_series:
            paired.append(series)
            repeats = self._repeats[series.name]
            if truth := [
                r.label_free.truth for r in repeats if r.label_free and r.label_free.truth
            ]:
                paired.append(CurveSeries("with labels", truth, series.colour, line_style="--"))
        return paired

    def _choose_representatives(self) -> dict[str, str]:
        """Return one tagger's name for each set of mixtures, with that set's name."""
        medians = self.medians
        weak = medians[
            (medians["method"] != "supervised") & (medians["failed"] < medians["repeats"])
        ]
        ranked = weak.sort_values("method", key=lambda name: name != "likelihood", kind="stable")
        rows = ranked.drop_duplicates("mixtures").to_dict("records")
        return {get_tagger_name(row): row["mixtures"] for row in rows}

    def _draw_requested_figure(self, config: FigureConfig, published: Table) -> Figure | None:
        rows = self.medians.to_dict("records")
        if config.kind == "scan":
            # A line through a training's variants has the colour of the first.
            colours = {row["training"]: self._colours[get_tagger_name(row)] for row in rows[::-1]}
            return draw_scan(self.summary, config, published, colours)
        trainings = config.trainings or self.medians["training"].unique()
        names = [get_tagger_name(r) for name in trainings for r in rows if r["training"] == name]
        if config.kind == "outputs":
            outputs = self._collect(names, lambda repeat: repeat.outputs)
            return curve_figures.draw_output_distributions(outputs) if outputs else None
        if not (series := self._build_series(names)):
            return None
        if config.kind == "roc":
            return curve_figures.draw_roc_curves(series)
        return curve_figures.draw_rejection_curves(series)


def _set_title(figure: Figure, config: FigureConfig) -> None:
    """Put the title above the first panel, and above that panel's own title."""
    ax = figure.axes[0]
    ax.annotate(
        config.title,
        (0, 1),
        (0, 6),
        xycoords=(ax.transAxes, ax.title if ax.get_title() else ax.transAxes),
        textcoords="offset points",
        va="bottom",
        size=14,
        parse_math=is_math_text(config.title),
    )


def _format_medians(row: Mapping[str, Any]) -> dict[str, Any]:
    values = {key: None if pd.isna(value) else value for key, value in row.items()}
    cells = {
        "Training": get_tagger_name(row),
        "Model": row["model"],
        "Method": row["method"],
        "Jets": MISSING if values["n_train"] is None else f"{row['n_train']:,}",
        "Repeats": str(row["repeats"] - row["failed"]),
        "AUC": format_with_error(row["auc"], row["auc_error"], 3),
        "AUC from": values["auc_jets"] or MISSING,
        "AUC quartiles": MISSING,
    }
    if row["failed"]:
        cells["Repeats"] += f" (+{row['failed']} failed)"
    if row["repeats"] > 1 and values["auc"] is not None:
        cells["AUC quartiles"] = f"{row['auc_q25']:.3f} – {row['auc_q75']:.3f}"
    for percent in REJECTION_PERCENTS:
        parts = (values[f"rejection_{percent}{suffix}"] for suffix in ("", "_error", "_limit"))
        cells[f"Rejection at {percent}%"] = format_rejection(Rejection(*parts))
    label_free = format_with_error(row["auc_label_free"], row["auc_label_free_error"], 3)
    if row["withheld"]:
        label_free = (
            "withheld" if label_free == MISSING else f"{label_free} ({row['withheld']} withheld)"
        )
    return cells | {"AUC without labels": label_free}
