"""The report of a scale-factor measurement."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from weakjets.config.report import ReportConfig
from weakjets.io.provenance import Provenance
from weakjets.report import scale_factor_figures as figures
from weakjets.report.page import Section, build_provenance_section, format_with_error, write_page
from weakjets.report.style import use_report_style
from weakjets.scale_factors.binning import format_bin_name
from weakjets.scale_factors.inputs import FLAVOUR_NAMES
from weakjets.scale_factors.results import ScaleFactorMeasurement

MISSING = "–"


def write_scale_factor_report(
    output_directory: Path,
    measurement: ScaleFactorMeasurement,
    score_name: str,
    provenance: Provenance,
    config: ReportConfig,
) -> None:
    """Write report.html and figures/ into the existing `output_directory`."""
    with use_report_style(config):
        sections = [
            _build_factor_section(measurement),
            _build_overlay_section(measurement, score_name),
            _build_error_section(measurement),
            _build_region_section(measurement),
        ]
        if measurement.config.check_topics:
            sections.append(_build_topic_section(measurement))
        sections.append(build_provenance_section(provenance))
        write_page(output_directory, "Scale factors", sections, subtitle=score_name)


def _iterate_pt_series(table: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield a file name, a title and the rows of each working point and |η| bin."""
    keys = [key for key in ("working_point", "eta_min", "eta_max") if key in table]
    for (name, *eta_limits), rows in table.groupby(keys, sort=False):
        if eta_limits:
            low, high = eta_limits
            yield f"{name}_eta_{low:g}_{high:g}", f"{name}, |η| {low:g}–{high:g}", rows
        else:
            yield name, name, rows


def _format_number(value: float, template: str = ".3f") -> str:
    return MISSING if pd.isna(value) else format(value, template)


def _identify_row(row: dict[str, Any]) -> dict[str, str]:
    return {
        "Working point": row["working_point"],
        "Bin": format_bin_name(row),
        "Flavour": row["flavour"],
    }


def _build_factor_section(measurement: ScaleFactorMeasurement) -> Section:
    table = measurement.table
    table = table.assign(statistics=figures.compute_statistical_errors(table))
    rows = []
    for row in table.to_dict("records"):
        cells = _identify_row(row) | {
            "Passes": f"{'≥' if row['passes'] == 'above' else '<'} {row['threshold']:.4g}",
            "Efficiency, simulation": _format_number(row["efficiency_simulation"]),
            "Efficiency, data": _format_number(row["efficiency_data"]),
            "Scale factor": format_with_error(row["scale_factor"], row["error"], 3),
            "Statistical error": _format_number(row["statistics"]),
        }
        if table["degrees_of_freedom"].any():
            cells["χ² / ndf"] = (
                f"{_format_number(row['chi2'], '.1f')} / {row['degrees_of_freedom']}"
            )
            cells["p"] = _format_number(row["p_value"], ".2g")
        rows.append(cells)
    return Section(
        "Factors",
        "A factor is a working point's efficiency in data over that in simulation. The flavour "
        "fractions of each region come from the simulation's labels; the data's are not read. "
        "Quark means u, d and s where the simulation tells them from c and b.",
        alerts=list(measurement.warnings),
        tables=[rows],
        figures={
            f"factors_{name}": figures.draw_factors(series, title)
            for name, title, series in _iterate_pt_series(table)
        },
    )


def _build_overlay_section(measurement: ScaleFactorMeasurement, score_name: str) -> Section:
    return Section(
        "Data and simulation",
        "The score before and after the continuous correction, in the measured bins, each "
        "normalised to the data. The grey band is the simulation's statistical error. "
        "The correction is fitted to these data in coarser score bins, so "
        "agreement shows that it is applied well, and does not test the flavour fractions.",
        figures={
            f"overlay_{number}": figures.draw_overlay(overlay, score_name)
            for number, overlay in enumerate(measurement.overlays, 1)
        },
    )


def _build_error_section(measurement: ScaleFactorMeasurement) -> Section:
    table, source_names = measurement.table, measurement.source_names
    rows = [
        _identify_row(row)
        | {"Total": _format_number(row["error"])}
        | {name: _format_number(row[f"error_{name}"]) for name in source_names}
        for row in table.to_dict("records")
    ]
    budgets = {
        f"errors_{name}": figures.draw_error_budget(series, source_names, title)
        for name, title, series in _iterate_pt_series(table)
        if series["error"].notna().any()
    }
    correlations = figures.draw_correlations(
        measurement.compute_covariance(), measurement.config.working_point_names
    )
    return Section(
        "Error budget",
        "Absolute errors of the factors. The sources are independent, and add in quadrature. In "
        "the correlation matrix, each block holds the bins in the table's order.",
        tables=[rows],
        figures=budgets | {"correlations": correlations},
    )


def _build_region_section(measurement: ScaleFactorMeasurement) -> Section:
    fractions = [
        {
            "Bin": format_bin_name(row),
            "Region": row["region"],
            "Effective jets, data": f"{row['effective_jets_data']:,.0f}",
            "Effective jets, simulation": f"{row['effective_jets_simulation']:,.0f}",
            "In the fit": "yes" if row["is_used"] else "no",
        }
        | {
            name.replace("_", " ").capitalize(): _format_number(row[f"fraction_{name}"])
            for name in FLAVOUR_NAMES
        }
        for row in measurement.regions.to_dict("records")
    ]
    jet_counts = [
        {
            "Sample": row["sample"],
            "Region": row["region"],
            "Jets read": f"{row['read']:,}",
            "In training events": f"{row['training']:,}",
            "Without a score": f"{row['unscored']:,}",
            "Used": f"{row['used']:,}",
        }
        for row in measurement.jet_counts.to_dict("records")
    ]
    return Section(
        "Regions",
        "The simulated flavour fractions that enter the fit, and the jets that were left out. The "
        "rest of the difference between read and used jets lies outside the bins.",
        tables=[fractions, jet_counts],
    )


def _build_topic_section(measurement: ScaleFactorMeasurement) -> Section:
    fractions = [
        {"Bin": format_bin_name(row), "Region": row["region"]}
        | {
            f"Topic quark fraction, {name}": format_with_error(
                row[f"topics_{name}"], row[f"topics_{name}_error"], 3
            )
            for name in ("simulation", "data")
        }
        for row in measurement.regions.to_dict("records")
    ]
    factors = [
        _identify_row(row)
        | {
            "Scale factor": format_with_error(row["scale_factor"], row["error"], 3),
            "With topics": _format_number(row["scale_factor_topics"]),
        }
        for row in measurement.table.to_dict("records")
    ]
    return Section(
        "Jet topics",
        "A cross-check that enters neither the factors nor their errors. Topics define the score's "
        "two tails to be pure quark and pure gluon, and need no labels. The factors are refitted "
        "with the quark fractions shifted by the topics' difference between data and simulation, "
        "which assumes that the tails are equally pure in both.",
        tables=[fractions, factors],
    )
