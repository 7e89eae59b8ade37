"""The figures that a study asks for, and the published values to draw in them."""

import csv
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from weakjets.config.base import BaseConfig, CaseInsensitive, Name, OneOrMany
from weakjets.errors import WeakjetsError

# The columns of summary.csv that hold results.
NUMERIC_RESULT_COLUMNS = (
    *("auc", "auc_error", "rejection_30", "rejection_30_error", "rejection_30_limit"),
    *("rejection_50", "rejection_50_error", "rejection_50_limit"),
    *("auc_label_free", "auc_label_free_error", "n_train", "f1", "epochs_run", "train_seconds"),
)
RESULT_COLUMNS = (*NUMERIC_RESULT_COLUMNS, "auc_jets", "verdict", "tagger_hash", "device", "status")


class PublishedValuesConfig(BaseConfig):
    """A CSV file whose columns are named like those of summary.csv."""

    file: str = Field(description="The CSV file, in UTF-8.")
    credit: str = Field(description="The legend's entry for these values.")


class FigureConfig(BaseConfig):
    """A scan shows one column of summary.csv against another. The other kinds show curves."""

    kind: Annotated[Literal["scan", "roc", "rejection", "outputs"], CaseInsensitive] = Field(
        "scan", description="scan, roc, rejection or outputs (the output distributions)."
    )
    x: str | None = Field(None, description="For a scan, the column on the horizontal axis.")
    y: str = Field("auc", description="For a scan, the column on the vertical axis.")
    group: Annotated[tuple[str, ...], OneOrMany] = Field(
        ("training",), description="For a scan, the columns whose values each get a line."
    )
    statistic: Annotated[Literal["median", "iqr"], CaseInsensitive] = Field(
        "median", description="For a scan: the repeats' median, or their interquartile range (iqr)."
    )
    trainings: Annotated[tuple[Name, ...], OneOrMany] = Field(
        (), description="The trainings to show; by default all."
    )
    log_x: bool = Field(False, description="For a scan, use a logarithmic horizontal axis.")
    title: str = Field("", description="The title. TeX math between dollar signs is typeset.")
    published: PublishedValuesConfig | None = Field(
        None, description="For a scan, published values to draw beside the results."
    )

    @model_validator(mode="after")
    def _check_keys_for_kind(self) -> Self:
        if self.kind == "scan" and self.x is None:
            raise ValueError("a scan needs `x`, a column of summary.csv")
        for key in FigureConfig.model_fields.keys() - {"kind", "trainings", "title"}:
            if self.kind != "scan" and getattr(self, key) != FigureConfig.model_fields[key].default:
                raise ValueError(f"{key} is for scans, not for kind = {self.kind!r}")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of summary.csv that a scan reads."""
        return (self.x, self.y, *self.group) if self.x else ()

    def read_published_rows(self) -> list[dict[str, Any]]:
        """Return the rows of the `published` file, after checking that they have `columns`."""
        if self.published is None:
            return []
        path = self.published.file
        try:
            with open(path, encoding="utf-8-sig", newline="") as file:
                rows = [
                    {str(key).strip(): _parse_cell(text) for key, text in row.items()}
                    for row in csv.DictReader(file, skipinitialspace=True)
                    if any(row.values())
                ]
        except (OSError, ValueError, csv.Error) as error:
            raise WeakjetsError(f"cannot read {path} as CSV in UTF-8: {error}") from error
        for row in rows or [{}]:
            if not row.keys() >= {*self.columns} or not isinstance(row[self.y], float):
                raise WeakjetsError(
                    f"{path} needs the comma-separated columns {', '.join(self.columns)}, with a "
                    f"number for {self.y}; found {row}"
                )
            if "None" in row:
                raise WeakjetsError(f"{path} has more values than columns in {row}")
        return rows


def _parse_cell(text: Any) -> float | str | None:
    try:
        return float(text)
    except (TypeError, ValueError):
        return str(text or "").strip() or None
