import json
from dataclasses import replace

import pandas as pd
import pytest

from tests.report.results import make_info, make_performance
from weakjets.config.figures import FigureConfig
from weakjets.evaluation.training_evaluation import TrainingEvaluation
from weakjets.report.study_sections import MAX_DRAWN_TAGGERS, StudyReport
from weakjets.report.style import get_colour
from weakjets.report.summary import format_csv


def build_report(evaluations):
    common = {"variant": "", "model": "dense", "method": "likelihood", "mixtures": "pair"}
    rows = [{"training": name, "repeat": 0, "tagger": name} | common for name in evaluations]
    stored = [json.loads(json.dumps(evaluation.to_dict())) for evaluation in evaluations.values()]
    return StudyReport(rows, list(map(TrainingEvaluation.from_dict, stored)))


@pytest.fixture(scope="module")
def report():
    good, withheld = make_performance(), make_performance((0.6, 0.4))
    return build_report(
        {
            "diverged": TrainingEvaluation(failure="the loss is NaN"),
            "tested": TrainingEvaluation(None, "aaa", make_info(), good, good.roc),
            "untested": TrainingEvaluation(None, "bbb", make_info(), replace(good, truth=good.roc)),
            "withheld": TrainingEvaluation(None, "ccc", make_info(), withheld, good.roc),
        }
    )


def test_the_tables_name_the_jets_of_each_auc_and_state_no_withheld_one(report):
    summary = report.summary.set_index("training")
    assert summary.auc_label_free.notna().tolist() == [False, True, True, False]
    assert summary.verdict["withheld"].startswith("closure test failed")
    assert summary.tagger_hash["tested"] == "aaa"
    section = report.build_results_section(["quarks", "gluons"])
    [table] = section.tables
    assert [row["AUC from"] for row in table[1:3]] == ["test samples", "unseen pair mixtures"]
    assert table[3]["AUC without labels"] == "withheld"
    assert "the loss is NaN" in section.alerts[0]
    assert "withheld in 1 of 1 repeats" in report.build_label_free_sections()[0].alerts[0]


def test_a_tagger_has_one_colour_in_all_figures(report):
    configs = [
        FigureConfig(kind="roc", trainings=["untested"]),
        FigureConfig(x="n_train", trainings=["untested"]),
    ]
    requested = report.build_requested_sections(configs, [[], []])[0].figures
    lines = [
        report.build_results_section([]).figures["roc"].axes[0].lines[1],
        report.build_learning_sections()[0].figures["learning"].axes[1].lines[0],
        *(figure.axes[0].lines[0] for figure in requested.values()),
    ]
    assert {line.get_color() for line in lines} == {get_colour(2)}


def test_taggers_without_epochs_have_no_learning_panel():
    histogram = TrainingEvaluation(info=make_info(losses=()))
    histograms = {f"histogram {n}": histogram for n in range(MAX_DRAWN_TAGGERS)}
    assert build_report(histograms).build_learning_sections() == []
    report = build_report(histograms | {"network": TrainingEvaluation(info=make_info())})
    [section] = report.build_learning_sections()
    assert [ax.get_title() for ax in section.figures["learning"].axes] == ["network"]


def test_csv_headings_and_cells_are_never_formulas():
    text = format_csv(pd.DataFrame({"=a": ["=1+1", "", "ok"], "b": [-1.5, 2, 3]}))
    assert text.split() == ["'=a,b", "'=1+1,-1.5", ",2.0", "ok,3.0"]
