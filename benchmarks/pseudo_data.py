"""The label-free results of the pseudo-data study against the truth, as Markdown tables.

Run it after the study, in the same directory and with the same files:

python -m benchmarks.pseudo_data workflow/studies/pseudo_data.yaml
"""

import json
from pathlib import Path

import numpy as np
import typer

from weakjets.evaluation.training_evaluation import TrainingEvaluation
from weakjets.workflow.planning.loading import load_plan, merge_config_files

QUARK_EFFICIENCIES = (0.5, 0.8)


def print_table(header, rows):
    """Print `rows` under `header`, in Markdown."""
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")
    print()


def format_comparison(value, error, true_value):
    """Return a label-free value, the true one, and the pull."""
    return [
        f"{value:.3f} ± {error:.3f}",
        f"{true_value:.3f}",
        f"{(value - true_value) / error:+.1f}",
    ]


def compare_with_truth(performance):
    """Yield rows for the AUC, and for the efficiencies at each working point's threshold."""
    curve, truth = performance.roc, performance.truth
    yield ["AUC", *format_comparison(curve.auc, curve.auc_error, truth.auc)]
    for efficiency in QUARK_EFFICIENCIES:
        point = performance.get_working_point(efficiency)
        for flavour, true_values in zip(("quark", "gluon"), truth.cuts.efficiencies, strict=True):
            # The thresholds descend, and `interp` needs them to ascend.
            true_value = np.interp(point.threshold, truth.cuts.thresholds[::-1], true_values[::-1])
            value = getattr(point, f"{flavour}_efficiency")
            error = getattr(point, f"{flavour}_efficiency_error")
            yield [f"{flavour} at {efficiency:.0%}", *format_comparison(value, error, true_value)]


def main(study_files: list[Path]):
    """Print the true AUCs, the label-free results and the closure tests."""
    true_aucs, comparisons, closure_tests = [], [], []
    for row in load_plan(merge_config_files(study_files)).rows:
        name = row["training"]
        evaluation = TrainingEvaluation.from_dict(json.loads(Path(row["evaluation"]).read_text()))
        if evaluation.failure:
            true_aucs.append([name, evaluation.failure])
            continue
        labelled, performance = evaluation.labelled, evaluation.label_free
        true_aucs.append([name, f"{labelled.auc:.4f} ± {labelled.auc_error:.4f}"])
        if row["method"] == "supervised":
            continue
        if performance.verdict:
            comparisons.append([name, f"withheld: {performance.verdict}", "", "", ""])
        else:
            comparisons += [[name, *cells] for cells in compare_with_truth(performance)]
        for test in performance.closure_tests:
            significance = "" if test.significance is None else f"{test.significance:+.1f}"
            closure_tests.append([name, test.name, test.status, significance])
    print_table(["Training", "True AUC on the data"], true_aucs)
    print_table(["Training", "Quantity", "Label-free", "True", "Pull"], comparisons)
    print_table(["Training", "Closure test", "Status", "Excess in σ"], closure_tests)


if __name__ == "__main__":
    typer.run(main)
