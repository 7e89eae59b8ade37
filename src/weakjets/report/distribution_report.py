"""The files of `weakjets distributions`."""

import itertools
import json
from pathlib import Path

import pandas as pd

from weakjets.config.report import ReportConfig
from weakjets.evaluation.distributions import JetDistributions, PureDistributions
from weakjets.io.atomic import write_text
from weakjets.io.provenance import Provenance
from weakjets.report.mixture_figures import draw_pure_distributions
from weakjets.report.page import Section, build_provenance_section, write_page
from weakjets.report.performance_sections import build_cut_flow_table
from weakjets.report.style import use_report_style
from weakjets.report.summary import format_csv
from weakjets.report.tagger_report import describe_selection

FORMAT_VERSION = 1


def write_distribution_files(
    output_directory: Path, result: JetDistributions, provenance: Provenance, config: ReportConfig
) -> None:
    """Write distributions.json, table.csv and the report into the existing `output_directory`."""
    content = {"format": FORMAT_VERSION, **result.to_dict(), "provenance": provenance.to_dict()}
    write_text(output_directory / "distributions.json", json.dumps(content))
    parts: dict[str, PureDistributions] = {"all": result}
    for (low, high), part in zip(
        itertools.pairwise(result.pt_bins or []), result.by_pt, strict=True
    ):
        if part is not None:
            parts[f"{low:g} to {high:g}"] = part
    tables = [_tabulate(pt_range, part) for pt_range, part in parts.items()]
    write_text(output_directory / "table.csv", format_csv(pd.concat(tables)))

    y_title = "Particles per jet" if result.is_per_particle else "Fraction of jets"
    section = Section("Distributions", "Error bars are total errors; the bins are correlated.")
    if result.reweighted_columns:
        section.text += f" The mixtures are equalised in {', '.join(result.reweighted_columns)}."
    with use_report_style(config, describe_selection(result.cut_flows)):
        for index, (pt_range, part) in enumerate(parts.items()):
            figure = draw_pure_distributions(part, result.observable, y_title)
            if index:
                figure.axes[0].set_title(f"Jet pT from {pt_range} GeV")
            section.figures[f"distributions_pt_{index}" if index else "distributions"] = figure
        cut_flow = build_cut_flow_table(result.sample_names, result.cut_flows)
        sections = [
            section,
            Section("Cut flow", tables=[cut_flow]),
            build_provenance_section(provenance),
        ]
        title = f"{result.observable} in quark and gluon jets"
        write_page(output_directory, title, sections, f"From {', '.join(result.sample_names)}")


def _tabulate(pt_range: str, part: PureDistributions) -> pd.DataFrame:
    bounds = {"pt": pt_range, "low": part.edges[:-1], "high": part.edges[1:]}
    names = ("quark", "quark_error", "gluon", "gluon_error")
    return pd.DataFrame(bounds | {name: part[name] for name in names})
