"""The report of one tagger on a set of mixtures."""

import re
from collections.abc import Sequence
from pathlib import Path

from weakjets.config.report import ReportConfig
from weakjets.evaluation.performance import Performance
from weakjets.evaluation.tagger_info import TaggerInfo
from weakjets.io.provenance import Provenance
from weakjets.jets.cut_flow import CutFlowStep
from weakjets.report.curve_figures import draw_learning_curves
from weakjets.report.page import Section, build_provenance_section, write_page
from weakjets.report.performance_sections import build_cut_flow_table, build_performance_sections
from weakjets.report.style import use_report_style


def write_tagger_report(
    output_directory: Path,
    *,
    title: str,
    info: TaggerInfo,
    performance: Performance | None,
    provenance: Provenance,
    config: ReportConfig,
) -> None:
    """Write report.html and figures/ into the existing `output_directory`.

    Args:
        output_directory: Where to write.
        title: The page's heading.
        info: The record of the tagger's training.
        performance: The results to show; None if no events were held out.
        provenance: How this output was made, with the tagger's hash.
        config: The figures' header.
    """
    cut_flows = info.cut_flows if performance is None else performance.cut_flows
    selection = describe_selection(cut_flows)
    subtitle = [f"Tagger {provenance.tagger_hash}"] if provenance.tagger_hash else []
    if selection:
        subtitle.append(f"Selection: {selection}")
    with use_report_style(config, selection):
        sections = []
        if performance is not None:
            sections += build_performance_sections(performance)
        if performance is not None and performance.cut_flows:
            sections.append(_build_cut_flow_section(performance))
        sections += [_build_training_section(info), build_provenance_section(provenance)]
        sections[0].alerts += _describe_use_of_simulation(info)
        write_page(output_directory, title, sections, ". ".join(subtitle))


def describe_selection(cut_flows: Sequence[Sequence[CutFlowStep]]) -> str:
    """Return the comparisons that are steps in the cut flows of all samples."""
    names = [[step.name for step in steps] for steps in cut_flows]
    return ", ".join(
        name
        for first in names[:1]
        for name in first
        if re.search(r"[<>=≤≥&]", name) and all(name in others for others in names)
    )


def _describe_use_of_simulation(info: TaggerInfo) -> list[str]:
    notes = []
    if info.uses_simulation_labels:
        notes.append("This tagger's training used the truth labels of a simulation.")
    if info.simulated_fraction_errors is not None:
        notes.append(
            "The training's quark fractions were counted in a simulation, so results that use "
            "them depend on it."
        )
    return notes


def _build_cut_flow_section(performance: Performance) -> Section:
    text = "The jets that remain after each step, down to the unseen jets of the results above."
    if performance.reweighted_columns:
        text += f" The mixtures are equalised in {', '.join(performance.reweighted_columns)}."
    table = build_cut_flow_table(performance.sample_names, performance.cut_flows)
    return Section("Cut flow", text, tables=[table])


def _build_training_section(info: TaggerInfo) -> Section:
    sizes = zip(info.sample_names, info.jets["training"], info.effective_jets, strict=True)
    section = Section("Training")
    section.tables = [
        [
            {"Sample": name, "Training jets": f"{count:,}", "Effective": f"{effective:,.0f}"}
            for name, count, effective in sizes
        ],
        [{"Guard": name, "What ran": description} for name, description in info.guards.items()],
        build_cut_flow_table(info.sample_names, info.cut_flows),
    ]
    if info.initial_tagger:
        section.text = f"The training continued from the tagger {info.initial_tagger}."
    if info.history["loss"]:
        section.figures["learning"] = draw_learning_curves({"": [info.history]})
    return section
