"""The tables of a study: one row per training, and medians over repeats."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from weakjets.config.figures import NUMERIC_RESULT_COLUMNS, RESULT_COLUMNS
from weakjets.evaluation.training_evaluation import TrainingEvaluation

GROUP_COLUMNS = ["training", "variant"]
MEDIAN_COLUMNS = ["auc", "rejection_30", "rejection_50", "auc_label_free", "train_seconds"]
REJECTION_PERCENTS = (30, 50)
_LEADING_COLUMNS = (
    *("training", "model", "method", "n_train", "repeat"),
    *("auc", "auc_error", "rejection_30", "rejection_50"),
)


def build_summary_table(
    rows: Sequence[Mapping[str, Any]], evaluations: Sequence[TrainingEvaluation]
) -> pd.DataFrame:
    """Return summary.csv, from each repeat's planned row and its evaluation."""
    records = []
    for row, evaluation in zip(rows, evaluations, strict=True):
        planned = {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in row.items()}
        # A swept value stays as it was requested, so that it groups its repeats.
        swept = {key: value for key, value in planned.items() if value is not None}
        records.append(planned | _collect_results(row, evaluation) | swept)
    planned_columns = (key for record in records for key in record)
    columns = dict.fromkeys([*_LEADING_COLUMNS, *RESULT_COLUMNS, *GROUP_COLUMNS, *planned_columns])
    dtypes = dict.fromkeys(NUMERIC_RESULT_COLUMNS, "float64")
    dtypes |= {"n_train": "Int64", "epochs_run": "Int64"}
    return pd.DataFrame(records, columns=list(columns)).astype(dtypes)


def build_medians_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Return medians.csv. Failed trainings and withheld results enter only their counts."""
    groups = summary.groupby(GROUP_COLUMNS, sort=False)
    table = groups[["model", "method", "mixtures", "n_train", "auc_jets"]].first()
    table["repeats"] = groups.size()
    table["failed"] = groups["status"].agg(lambda status: int((status != "ok").sum()))
    table["withheld"] = groups["verdict"].count()
    for name in MEDIAN_COLUMNS:
        for suffix, quantile in (("", 0.5), ("_q25", 0.25), ("_q75", 0.75)):
            table[name + suffix] = groups[name].quantile(quantile)
        for column in (f"{name}_error", f"{name}_limit"):
            if column in summary:
                table[column] = groups[column].median()
    return table.reset_index()


def format_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV, in which a spreadsheet takes no text for a formula."""

    def escape_formula(value: Any) -> Any:
        is_formula = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@"))
        return f"'{value}" if is_formula else value

    escaped = table.astype(object).map(escape_formula).rename(columns=escape_formula)
    return str(escaped.to_csv(index=False))


def _collect_results(row: Mapping[str, Any], evaluation: TrainingEvaluation) -> dict[str, Any]:
    info = evaluation.info
    if info is None:
        return {"status": f"failed: {evaluation.failure}"}
    results = {
        "status": "ok",
        "tagger_hash": evaluation.tagger_hash,
        "n_train": sum(info.jets["training"]),
        "f1": round(info.fractions[0][0], 6) if info.fractions else None,
        "batch_size": info.schedule["batch_size"],
        "epochs_run": len(info.history["loss"]),
        "train_seconds": info.provenance.seconds,
        "device": info.provenance.device,
    }
    if curve := evaluation.truth_curve:
        jets = "test samples" if evaluation.labelled else f"unseen {row['mixtures']} mixtures"
        results |= {"auc": curve.auc, "auc_error": curve.auc_error, "auc_jets": jets}
        for percent in REJECTION_PERCENTS:
            rejection, name = curve.get_rejection(percent / 100), f"rejection_{percent}"
            results[name] = rejection.value
            results |= {f"{name}_error": rejection.error, f"{name}_limit": rejection.limit}
    if curve := evaluation.label_free_curve:
        results |= {"auc_label_free": curve.auc, "auc_label_free_error": curve.auc_error}
    if evaluation.label_free is not None:
        results["verdict"] = evaluation.label_free.verdict
    return results
