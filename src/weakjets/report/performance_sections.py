"""The sections of a report that show a `Performance`."""

from collections.abc import Sequence
from contextlib import suppress

from weakjets.errors import WeakjetsError
from weakjets.evaluation.curves import HEADLINE_EFFICIENCIES, RocSummary
from weakjets.evaluation.performance import Performance
from weakjets.evaluation.working_points import EfficiencyTarget, Rejection, WorkingPoint
from weakjets.jets.cut_flow import CutFlowStep
from weakjets.report import curve_figures, mixture_figures
from weakjets.report.curve_figures import CurveSeries
from weakjets.report.decorrelation_sections import build_decorrelation_section
from weakjets.report.page import (
    MISSING,
    Section,
    Table,
    drop_empty_columns,
    format_rejection,
    format_sentence,
    format_with_error,
)
from weakjets.report.style import get_colour

PT_BIN_EFFICIENCIES = (0.5, 0.7)
OPERATIONAL_WARNING = (
    "The fractions were not given, so they are estimated from the score's purest tails. These "
    "operational results look better than truth-level ones, and must not be compared with them."
)
ERROR_NOTE = (
    "In brackets are the errors from statistics, from the fractions and, if any jets were left "
    "out, from those. A rejection after > is a 95% lower limit."
)
_STORED_CUT_TITLES = {"global": "one for all pT", "binned": "per pT bin", "smooth": "smooth in pT"}


def build_performance_sections(performance: Performance) -> list[Section]:
    """Return all sections on `performance`, with the stored cuts first if it has them."""
    sections = []
    if performance.stored_cuts:
        sections.append(_build_stored_cuts_section(performance))
    sections.append(_build_result_section(performance))
    if performance.roc is not None:
        sections.append(_build_working_points_section(performance, performance.roc))
    if performance.roc is not None and performance.decorrelation is not None:
        result, curve = performance.decorrelation, performance.roc
        sections.append(build_decorrelation_section(result, curve, performance.method))
    if performance.closure_tests:
        sections.append(_build_closure_section(performance))
    if performance.efficiency_profiles:
        sections.append(_build_efficiency_section(performance))
    sections.append(build_scores_section(performance, "Scores"))
    if performance.inputs:
        figures = {"inputs": mixture_figures.draw_inputs(performance)}
        text = "Each mixture's distributions, with the weights that the results use."
        sections.append(Section("Inputs", text, figures=figures))
    return sections


def build_scores_section(performance: Performance, title: str) -> Section:
    """Return the section with the score distributions and profiles."""
    figures = {"scores": mixture_figures.draw_score_distributions(performance)}
    if performance.profiles:
        figures["score_profiles"] = mixture_figures.draw_score_profiles(performance)
    text = (
        "A score that follows pT, η or pile-up more than the quark fraction does may have learnt "
        "the detector, and not flavour."
    )
    return Section(title, text, figures=figures)


def build_fractions_table(performance: Performance) -> Table:
    """Return a row for each mixture, with its size and its fractions."""
    rows = []
    for index, name in enumerate(performance.sample_names):
        row = {
            "Sample": name,
            "Unseen jets": f"{performance.jets[index]:,}",
            "Effective": f"{performance.effective_jets[index]:,.0f}",
            "Stated quark fraction": MISSING,
            "Operational fraction": MISSING,
        }
        if performance.fractions:
            stated = performance.fractions[index]
            row["Stated quark fraction"] = ", ".join(f"{fraction:.3f}" for fraction in stated)
        if estimate := performance.operational_fractions:
            value, error = estimate.fractions[index], estimate.errors[index]
            row["Operational fraction"] = format_with_error(value, error, 3)
        rows.append(row)
    return rows


def build_closure_table(performance: Performance) -> Table:
    """Return a row for each closure test."""
    return [
        {"Test": test.name, "Outcome": test.status, "Finding": format_sentence(test.message)}
        for test in performance.closure_tests
    ]


def build_cut_flow_table(names: Sequence[str], cut_flows: Sequence[Sequence[CutFlowStep]]) -> Table:
    """Return a row for each step of each sample's cut flow."""
    rows = []
    for name, steps in zip(names, cut_flows, strict=False):
        for index, step in enumerate(steps):
            rows.append(
                {
                    "Sample": "" if index else name,
                    "Step": step.name,
                    "Jets": f"{step.jet_count:,}",
                    "Removed": f"{steps[index - 1].jet_count - step.jet_count:,}" if index else "",
                    "Sum of weights": f"{step.weight_sum:,.6g}",
                }
            )
    return rows


def _build_result_section(performance: Performance) -> Section:
    section = Section(
        "Performance", tables=[drop_empty_columns(build_fractions_table(performance))]
    )
    curve, truth = performance.roc, performance.truth
    if curve is None:
        section.alerts.append(
            f"The result is withheld. {format_sentence(str(performance.verdict))}"
        )
        section.text = "The tagger can still score jets, but it has no working points from these."
        return section
    sources = ", ".join(f"{_name_source(s)} {e:.3f}" for s, e in curve.auc_errors.items())
    section.text = (
        f"AUC {format_with_error(curve.auc, curve.auc_error, 3)} ({performance.method}), on events "
        f"unseen in training and early stopping. Errors: {sources}. Bands are ±1σ."
    )
    is_label_free = not performance.uses_labels
    series = [CurveSeries(performance.method, [curve], get_colour(0), is_label_free)]
    if performance.operational:
        section.alerts.append(OPERATIONAL_WARNING)
    elif truth is not None and is_label_free:
        auc = format_with_error(truth.auc, truth.auc_error, 3)
        section.text += f" With the jets' labels, the AUC is {auc}."
        series.append(CurveSeries("from labels", [truth], "0.3", line_style="--"))
    section.figures = {
        "roc": curve_figures.draw_roc_curves(series),
        "rejection": curve_figures.draw_rejection_curves(series),
    }
    return section


def _build_stored_cuts_section(performance: Performance) -> Section:
    rows = []
    for cuts in performance.stored_cuts:
        efficiencies = HEADLINE_EFFICIENCIES if cuts.kind == "global" else PT_BIN_EFFICIENCIES
        context = {
            "Threshold": _STORED_CUT_TITLES[cuts.kind],
            "pT [GeV]": "all" if cuts.kind == "global" else f"{cuts.pt_min:g} to {cuts.pt_max:g}",
        }
        points = [p for p in cuts.working_points if p.target_efficiency in efficiencies]
        rows += [context | _format_working_point(point) for point in points]
    text = (
        f"What the tagger's own thresholds select among these jets ({performance.method}). The "
        f"target is the efficiency for which a threshold was stored. {ERROR_NOTE}"
    )
    return Section("Stored working points", text, tables=[rows])


def _build_working_points_section(performance: Performance, curve: RocSummary) -> Section:
    title = "New working points" if performance.stored_cuts else "Working points"
    section = Section(
        title,
        f"The efficiencies are those of each cut. {ERROR_NOTE}",
    )
    rows = _tabulate_points(curve, "all", HEADLINE_EFFICIENCIES)
    for pt_bin in performance.by_pt if len(performance.by_pt) > 1 else ():
        pt_range = f"{pt_bin.pt_min:.4g} to {pt_bin.pt_max:.4g}"
        if pt_bin.roc is None:
            section.alerts.append(f"No working points from {pt_range} GeV: {pt_bin.verdict}.")
        else:
            rows += _tabulate_points(pt_bin.roc, pt_range, PT_BIN_EFFICIENCIES)
    gluon_rows = []
    for efficiency in PT_BIN_EFFICIENCIES:
        # The cuts of a format-1 tagger may not reach this efficiency.
        with suppress(WeakjetsError):
            point = curve.find_working_point(EfficiencyTarget("gluon", efficiency))
            gluon_rows.append({"pT [GeV]": "all"} | _format_working_point(point))
    section.tables = [rows, gluon_rows]
    return section


def _tabulate_points(
    curve: RocSummary, pt_range: str, efficiencies: Sequence[float]
) -> list[dict[str, str]]:
    points = [point for point in curve.working_points if point.target_efficiency in efficiencies]
    return [{"pT [GeV]": pt_range} | _format_working_point(point) for point in points]


def _format_working_point(point: WorkingPoint) -> dict[str, str]:
    is_quark_tag = point.flavour == "quark"
    rejection = Rejection(point.rejection, point.rejection_error, point.rejection_limit)
    row = {
        "Target": f"{point.target_efficiency:.0%} {point.flavour}",
        "Cut": f"score {'≥' if is_quark_tag else '<'} {point.threshold:.4g}",
    }
    for flavour in ("quark", "gluon"):
        name = f"{flavour}_efficiency"
        text = format_with_error(point[name], point[f"{name}_error"], 3)
        if len(errors := point[f"{name}_errors"]) > 1:
            text += f" ({', '.join(f'{error:.3f}' for error in errors.values())})"
        row[f"{flavour.capitalize()} efficiency"] = text
    row["Gluon rejection" if is_quark_tag else "Quark rejection"] = format_rejection(rejection)
    return row


def _build_closure_section(performance: Performance) -> Section:
    section = Section("Closure and sensitivity", tables=[build_closure_table(performance)])
    sentences = []
    if performance.allowed_fractions is not None:
        sentences.append(f"{performance.allowed_fractions.describe()}.")
    if sensitivity := performance.sensitivity:
        sentences.append(
            "No test can see fractions that are stated too far apart: they make the AUC too low. "
            f"For any fractions it is at least {sensitivity.min_auc:.3f}."
        )
        if sensitivity.multiplicity is not None:
            sentences.append(
                "Nor can a test see a small difference in particle reconstruction: 1% more "
                f"particles in one mixture change the AUC by about {sensitivity.multiplicity:.3f}."
            )
        changes = zip(performance.sample_names, sensitivity.fractions, strict=True)
        heading = "AUC change if its quark fraction is 0.01 higher"
        section.tables.append([{"Sample": name, heading: f"{x:+.4f}"} for name, x in changes])
    section.text = " ".join(sentences)
    return section


def _build_efficiency_section(performance: Performance) -> Section:
    profiles = performance.efficiency_profiles
    threshold = next(iter(profiles.values())).threshold
    text = f"The efficiency of the tagger's 50% working point, score ≥ {threshold:.4g}."
    if mixed_only := [name for name, profile in profiles.items() if profile.quark is None]:
        text += (
            f" The mixtures differ in {', '.join(mixed_only)}, so the quark fractions of those "
            "bins are unknown, and only the mixtures are shown."
        )
    figures = {"efficiency_profiles": mixture_figures.draw_efficiency_profiles(performance)}
    return Section("Efficiency profiles", text, figures=figures)


def _name_source(source: str) -> str:
    return source.replace("_", " ")
