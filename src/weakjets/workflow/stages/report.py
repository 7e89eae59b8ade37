"""The report stage: summary.csv, medians.csv, report.html and the figures as PDF."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from weakjets.config.jobs import IndexListConfig
from weakjets.config.study import StudyConfig
from weakjets.config.training import OBSERVABLES
from weakjets.evaluation.profiles import histogram_mixtures
from weakjets.evaluation.training_evaluation import TrainingEvaluation
from weakjets.evaluation.unmixing import FLAVOURS, Unmixing
from weakjets.io.atomic import write_directory_atomically, write_text
from weakjets.io.provenance import get_versions
from weakjets.io.trees import read_header, wrap_read_errors
from weakjets.jets.images import jet_images
from weakjets.jets.kinematics import Array
from weakjets.jets.table import CACHED
from weakjets.report import jet_figures
from weakjets.report.page import MISSING, Section, drop_empty_columns, format_yaml, render_page
from weakjets.report.study_sections import StudyReport
from weakjets.report.style import use_report_style
from weakjets.report.summary import format_csv
from weakjets.samples.sample import Sample
from weakjets.simulation.summary import summarize_generation
from weakjets.workflow.stages.index_lists import load_mixture_set

MAX_IMAGE_JETS = 20_000
IMAGE_BLOCK_SIZE = 2_000


def run_job(settings: Mapping[str, Any], output: Path) -> None:
    """Write the page `output`, and beside it the tables and figures/."""
    study, rows = StudyConfig.parse(settings["config"]), settings["rows"]
    report = StudyReport(rows, [_read_evaluation(row["evaluation"]) for row in rows])
    figure_path = output.with_name("figures")
    with (
        use_report_style(study.report),
        write_directory_atomically(figure_path, "figures") as draft,
    ):
        sections = [
            report.build_results_section(study.test),
            *report.build_requested_sections(study.figures, settings["published"]),
            *report.build_label_free_sections(),
            *report.build_decorrelation_sections(),
            *report.build_learning_sections(),
            *_build_jet_sections(settings["shown"]),
            _build_samples_section(settings["samples"]),
            report.build_taggers_section(),
            Section(
                "Config and versions",
                tables=[[get_versions()]],
                code=format_yaml(study.model_dump(mode="json", exclude_none=True)),
            ),
        ]
        page = render_page(f"weakjets study: {study.name}", sections, draft)
    write_text(output.with_name("summary.csv"), format_csv(report.summary))
    write_text(output.with_name("medians.csv"), format_csv(report.medians))
    write_text(output, page)


def _read_evaluation(path: str) -> TrainingEvaluation:
    with wrap_read_errors(path):
        return TrainingEvaluation.from_dict(json.loads(Path(path).read_bytes()))


def _build_jet_sections(labelled: Mapping[str, Any] | None) -> list[Section]:
    """Return the section on the `labelled` test jets, if there are any with constituents."""
    if labelled is None:
        return []
    classes = load_mixture_set(IndexListConfig.parse(labelled))
    columns = {name: CACHED + name for name in OBSERVABLES}
    if not all(map(classes.has_column, columns.values())):
        return []
    classes = classes.select(
        np.isfinite(sum(map(sample.get_column, columns.values()), sample.weights))
        for sample in classes.samples
    )
    weights = Unmixing.from_mixtures(classes).weights
    observables = {
        name: histogram_mixtures(np.concatenate(classes.get_column(column)), weights)
        for name, column in columns.items()
    }
    images = dict(zip(FLAVOURS, map(_compute_mean_image, classes.samples), strict=True))
    figures = {
        "mean_images": jet_figures.draw_mean_images(images),
        "observables": jet_figures.draw_observables(observables),
    }
    return [Section("Jets", "The labelled test jets.", figures=figures)]


def _compute_mean_image(sample: Sample) -> Array:
    stride = len(sample) // MAX_IMAGE_JETS + 1
    subsample = sample.select(np.arange(len(sample)) % stride == 0)
    sums = [
        np.tensordot(np.asarray(jets["weight"]), jet_images(jets), 1)
        for jets in subsample.iterate_blocks(IMAGE_BLOCK_SIZE)
    ]
    return np.sum(sums, axis=0) / subsample.weights.sum()


def _build_samples_section(files: Mapping[str, Sequence[str]]) -> Section:
    rows = [_describe_sample(name, list(map(read_header, paths))) for name, paths in files.items()]
    section = Section("Samples", tables=[drop_empty_columns(rows)])
    if any(row["Jets lost to the veto"] != MISSING for row in rows):
        section.text = (
            "A fraction of the vetoed events is simulated to the end, to count the jets that would "
            "have passed. The limit, at 95% confidence, tightens with more jets or a smaller "
            "audit_every."
        )
    return section


def _describe_sample(name: str, headers: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    is_toy = any("toy" in header for header in headers)
    row = {
        "Sample": name,
        "Jets": f"{sum(header['entries'] for header in headers):,}",
        "Origin": "Gaussian toy" if is_toy else f"{len(headers)} files",
    }
    headings = ("Events tried", "Simulated in full", "Jets lost to the veto", "pTHat range")
    if not (generated := [events for header in headers for events in header["generated"]]):
        return row | dict.fromkeys(headings, MISSING)
    summary = summarize_generation(generated)
    counts = (f"{summary.trial_count:,}", f"{summary.simulated_count:,}")
    cells = (*counts, summary.veto_loss, summary.pthat_note)
    return row | {"Origin": summary.origin} | dict(zip(headings, cells, strict=True))
