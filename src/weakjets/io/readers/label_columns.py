"""Deciding, once per sample, whether a `label` column holds quark/gluon labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weakjets.io.readers.chunks import CHUNK_BYTES, ReadRequest
from weakjets.io.readers.files import InputFile
from weakjets.io.readers.formats import FileOpener, OpenFile
from weakjets.io.readers.mapped import iterate_file_columns
from weakjets.jets.kinematics import Array
from weakjets.jets.labels import GLUON, QUARK, UNKNOWN


class LabelConverter:
    """Converts `label` columns. One class number in any file makes the whole sample unlabelled."""

    def __init__(self, files: Sequence[InputFile], request: ReadRequest) -> None:
        self._files, self._request = files, request
        self._opener = FileOpener(request)
        self._holds_labels: bool | None = None

    def convert(self, values: Array, file: InputFile, opened: OpenFile, is_needed: bool) -> Array:
        """Return a chunk's `label` column as 1, 0 and -1; all -1 if it has another meaning.

        Unless it `is_needed` or requested, a column that would have to be checked gives all -1.
        """
        if _get_label_expression(opened) is None:
            return values.astype(np.int8, copy=False)
        requested = (*(self._request.features or ()), *self._request.optional_columns)
        if self._holds_labels is None and (is_needed or "label" in requested):
            self._holds_labels = _holds_labels(opened) and all(
                self._check_file(other) for other in self._files if other != file
            )
        if not self._holds_labels:
            return np.full(len(values), UNKNOWN, np.int8)
        return np.where(np.isnan(values), UNKNOWN, values.astype(np.float32)).astype(np.int8)

    def _check_file(self, file: InputFile) -> bool:
        with self._opener.open(file) as opened:
            return _holds_labels(opened)


def _get_label_expression(opened: OpenFile) -> int | str | None:
    jets = opened.plan.column_map.jets if opened.plan else {}
    return None if "flavour" in jets else jets.get("label")


def _holds_labels(opened: OpenFile) -> bool:
    expression = _get_label_expression(opened)
    if expression is None or opened.table is None or opened.plan is None:
        return True
    inputs = {
        name: column for name, column in opened.plan.inputs.items() if name in str(expression)
    }
    for columns in iterate_file_columns(
        opened.table, replace(opened.plan, inputs=inputs), CHUNK_BYTES
    ):
        values = columns.evaluate(expression).values
        if not (np.isin(values, (QUARK, GLUON, UNKNOWN)) | np.isnan(values)).all():
            return False
    return True
