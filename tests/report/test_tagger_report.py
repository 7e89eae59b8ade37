import re
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.text import Text

from tests.report.results import make_info, make_performance
from weakjets.config.report import ReportConfig
from weakjets.evaluation.curves import EFFICIENCY_GRID
from weakjets.io.provenance import Provenance
from weakjets.jets.cut_flow import CutFlowStep
from weakjets.report.performance_sections import build_performance_sections
from weakjets.report.style import create_panels, is_math_text, use_report_style
from weakjets.report.tagger_report import write_tagger_report


def write_page_text(directory, performance):
    provenance = Provenance.record({"setting_of_evaluation": 1}, [["in.root"]], "0123456789ab")
    write_tagger_report(
        directory,
        title="title",
        info=replace(make_info(), uses_simulation_labels=True),
        performance=performance,
        provenance=provenance,
        config=ReportConfig(experiment="CMS"),
    )
    return re.sub(r"base64,[^\"]+", "", (directory / "report.html").read_text(encoding="utf-8"))


def test_an_evaluation_shows_stored_cuts_first_and_its_own_provenance(tmp_path):
    steps = [CutFlowStep("input", 1700, 1700), CutFlowStep("pt > 200", 1500, 1500)]
    performance = replace(
        make_performance(stored=make_performance(), input_columns=["score"]),
        sample_names=["<b>$x^$</b>", "dijets"],
        cut_flows=[steps, steps],
    )
    page = write_page_text(tmp_path, performance)
    assert re.findall(r"<h2[^>]*>([^<]+)", page)[:2] == ["Stored working points", "Performance"]
    for expected in ("0123456789ab", "setting_of_evaluation", "in.root", "Selection: pt &gt; 200"):
        assert expected in page
    assert "<td>1,500</td><td>200</td>" in page
    assert "setting_of_training" not in page
    assert "<b>" not in page
    figures = {path.stem for path in (tmp_path / "figures").glob("*.pdf")}
    assert figures >= {"roc", "rejection", "efficiency_profiles", "inputs", "scores", "learning"}


def test_a_withheld_result_shows_its_reason_and_no_curve(tmp_path):
    page = write_page_text(tmp_path, make_performance((0.6, 0.4)))
    assert "The result is withheld. Closure test failed" in page
    assert "The data allow fractions" in page
    assert "used the truth labels of a simulation" in page
    assert not re.search(r"AUC \d|Working points|efficiency", page)
    assert not (tmp_path / "figures/roc.pdf").exists()


def test_a_single_curve_has_a_band_no_ratio_and_no_rejection_at_a_limit():
    performance = make_performance(size=600)
    figures = build_performance_sections(performance)[0].figures
    [ax] = figures["rejection"].axes
    assert len(ax.collections) == len(figures["roc"].axes[0].collections) == 1
    limits = [p.quark_efficiency for p in performance.roc.working_points if p.rejection is None]
    drawn = EFFICIENCY_GRID[np.isfinite(ax.lines[0].get_ydata())]
    assert 0.2 < max(limits) < drawn.min() < 0.8


def test_every_figure_gets_the_header_and_the_selection():
    config = ReportConfig(
        experiment="CMS", experiment_label="Preliminary", luminosity=138, energy=13
    )
    with use_report_style(config, "pt > 200"):
        figure, _ = create_panels()
    texts = {text.get_text().strip() for text in figure.findobj(Text)}
    assert texts >= {"CMS", "Preliminary", "√s = 13 TeV, 138 fb⁻¹", "pt > 200"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [(r"$\sqrt{s}$ = 13 TeV", True), ("$5 or $6", False), (r"$\unknown$", False), ("p_T", False)],
)
def test_only_valid_tex_is_typeset(text, expected):
    assert is_math_text(text) == expected
