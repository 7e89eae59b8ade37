"""CSV files, as spreadsheets save them, as tables with a jet per row."""

import csv
import io
import itertools
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
import pandas as pd
from xopen import xopen

from weakjets.errors import WeakjetsError, WeakjetsWarning
from weakjets.io.readers.tables import Table, compute_chunk_rows
from weakjets.jets.kinematics import Array
from weakjets.jets.ragged import Column

MAX_CSV_BYTES = 1_000_000_000
_DELIMITERS = ",;\t|"
_SAMPLED_LINE_COUNT = 1000
_MISSING = (
    "",
    "-",
    "–",
    "—",
    "na",
    "n/a",
    "nan",
    "null",
    "none",
    "#n/a",
    "#div/0!",
    "#num!",
    "#value!",
    "#ref!",
)
_FLAGS = {"true": "1", "false": "0"}
_NUMBER = re.compile(r"[-+−]?[\d.,' \u00a0\u202f]*\d[.,]?(e[-+]?\d+)?", re.IGNORECASE)
# `1,234` and `1.234` may each be a decimal fraction, or a thousand and more.
_AMBIGUOUS_NUMBER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_EVENT_NAME = re.compile(r"(evt|event)_?(num|number|no|id)?", re.IGNORECASE)
_ROUNDED_INTEGER = re.compile(r"\d([.,]\d{1,5})?E\+\d\d")
_SUMMARY_ROW = re.compile(r"((grand |sub)?totals?|sum|mean|average)\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    names: list[str]
    header_line_count: int
    rounded_event_numbers: dict[str, str]  # for each such column, an example with its line
    decimal_mark: str | None  # None if no number in the file shows it


class CsvTable(Table):
    """A CSV file, read whole. Its delimiter, header row and decimal mark are inferred."""

    file_format = "csv"

    def __init__(self, stream: IO[bytes], path: str) -> None:
        with xopen(stream, "rb", threads=0) as file:
            content = file.read(MAX_CSV_BYTES + 1)
        if len(content) > MAX_CSV_BYTES:
            raise WeakjetsError(f"{path} has over {MAX_CSV_BYTES} bytes; convert it to Parquet")
        text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), "replace")
        self._dialect = _infer_dialect(list(itertools.islice(text, _SAMPLED_LINE_COUNT)), path)
        text.seek(0)
        for _ in range(self._dialect.header_line_count):
            text.readline()
        frame = _read_frame(text, self._dialect, path)
        _check_last_line(content, self._dialect, path)
        super().__init__(path, [name for name in self._dialect.names if name], len(frame), None)
        self._columns: dict[str, Array] = {}
        self._errors: dict[str, str] = {}
        for index, name in enumerate(self._dialect.names):
            if name:
                self._add_column(name, frame[index])

    def _add_column(self, name: str, cells: pd.Series) -> None:
        if self._dialect.names.count(name) > 1:
            self._errors[name] = "two columns of that name"
        elif name in self._dialect.rounded_event_numbers:
            example = self._dialect.rounded_event_numbers[name]
            self._errors[name] = f"{example}, which a spreadsheet has rounded"
        elif cells.dtype.kind in "biuf":
            dtype = np.float64 if cells.hasnans else cells.dtype.numpy_dtype
            self._columns[name] = cells.to_numpy(
                dtype, copy=True, na_value=np.nan if cells.hasnans else 0
            )
        else:
            self._parse_text_column(name, cells)

    def _parse_text_column(self, name: str, cells: pd.Series) -> None:
        numbers = []
        for row, cell in cells.astype("string").fillna("").items():
            try:
                numbers.append(_parse_number(cell, self._dialect.decimal_mark))
            except ValueError as error:
                line_number = self._dialect.header_line_count + row + 1
                self._errors[name] = f"{cell!r} in line {line_number}{error}"
                if _is_mostly_numeric(cells):
                    message = f"{self.path}: the column {name} is not read, as it holds "
                    warnings.warn(message + self._errors[name], WeakjetsWarning, stacklevel=2)
                return
        column = np.array(numbers)
        self._columns[name] = column if column.dtype.kind in "iuf" else column.astype(np.float64)

    def get_depth(self, name: str) -> int | None:
        """Return the number of list levels of a column, or None if it does not hold numbers."""
        return None if name in self._errors else 0

    def describe_type(self, name: str) -> str:
        """Return what a column holds, for an error message."""
        return self._errors.get(name, "numbers")

    def iterate_rows(self, names: Sequence[str], chunk_bytes: int) -> Iterator[dict[str, Column]]:
        """Yield the numeric columns `names` in chunks; at least one."""
        step = compute_chunk_rows(8 * len(names), chunk_bytes)
        for start in range(0, max(self.row_count, 1), step):
            yield {n: Column(self._columns[n][start : start + step]) for n in names}


def _is_mostly_numeric(cells: pd.Series) -> bool:
    sampled = cells.head(_SAMPLED_LINE_COUNT)
    return 2 * sum(_NUMBER.fullmatch(str(cell)) is not None for cell in sampled) >= len(sampled)


def _infer_dialect(lines: Sequence[str], path: str) -> _Dialect:
    """Take as the header the widest row without numbers, under the delimiter that gives it."""
    candidates = []
    for delimiter in _DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [([cell.strip() for cell in row], reader.line_num) for row in reader]
        # A title may contain a delimiter, but the rows below it do not.
        lengths = Counter(len(cells) for cells, _ in rows if any(map(_NUMBER.fullmatch, cells)))
        row_length = max(lengths, key=lengths.__getitem__, default=0 if len(rows) == 1 else 1)
        for index, (cells, line_count) in enumerate(rows[:100]):
            width = sum(map(bool, cells))
            if width and not any(map(_NUMBER.fullmatch, cells)) and cells[0][:4] != "sep=":
                is_comment = cells[0].startswith("#")
                rank = (min(width, row_length or width), -abs(len(cells) - row_length))
                data = [row for row, _ in rows[index + 1 :]]
                candidates.append(
                    ((*rank, not is_comment, -index), delimiter, cells, line_count, data)
                )
    if not candidates:
        raise WeakjetsError(f"{path} is empty, or has no header row that names its columns")
    _, delimiter, names, line_count, data = max(candidates, key=lambda candidate: candidate[0])
    names[0] = names[0].lstrip("# ")
    rounded = {
        name: f"{cell!r} in line {line_count + index + 1}"
        for index, row in reversed(list(enumerate(data)))
        for name, cell in zip(names, row, strict=False)
        if _EVENT_NAME.fullmatch(name) and _ROUNDED_INTEGER.fullmatch(cell)
    }
    return _Dialect(delimiter, names, line_count, rounded, _infer_decimal_mark(data, delimiter))


def _infer_decimal_mark(rows: Sequence[Sequence[str]], delimiter: str) -> str | None:
    marks: Counter[str] = Counter()
    for cell in itertools.chain.from_iterable(rows):
        separators = re.findall(r"[.,]", cell) if _NUMBER.fullmatch(cell) else []
        is_last_unique = bool(separators) and separators.count(separators[-1]) == 1
        if is_last_unique and not _AMBIGUOUS_NUMBER.fullmatch(cell):
            marks[separators[-1]] += 1
    if marks:
        return marks.most_common(1)[0][0]
    return "." if delimiter == "," else None


def _read_frame(text: IO[str], dialect: _Dialect, path: str) -> pd.DataFrame:
    """Return the rows that hold jets, indexed by their position below the header."""
    column_count = len(dialect.names)
    try:
        frame = pd.read_csv(
            text,
            sep=dialect.delimiter,
            header=None,
            # Spare columns, so that a row that is too long is noticed and shifts no other.
            names=range(2 * column_count + 1),
            decimal=dialect.decimal_mark or ".",
            dtype=None if dialect.decimal_mark else str,
            dtype_backend="numpy_nullable",
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise WeakjetsError(f"{path}: below the header, {str(error).strip()}") from error
    frame = frame.dropna(how="all")
    if frame[0].dtype.kind == "O":
        first_cells = frame[0].astype("string").fillna("").str.strip()
        is_header = first_cells == (dialect.names[0] or None)
        is_comment = first_cells.str.match(r"#(?![A-Z]{2,}|N/A)")  # But not `#DIV/0!`.
        is_summary = first_cells.str.match(_SUMMARY_ROW) & (frame.index == frame.index.max())
        frame = frame[~(is_header.fillna(False) | is_comment | is_summary)]
    if (is_too_long := frame.iloc[:, column_count:].notna().any(axis=1)).any():
        line_number = dialect.header_line_count + is_too_long.idxmax() + 1
        raise WeakjetsError(f"{path}: line {line_number} has more cells than the header")
    return frame


def _check_last_line(content: bytes, dialect: _Dialect, path: str) -> None:
    """Raise for a file that ends within a row. Other short rows have empty cells at the end."""
    last_line = content[content.rfind(b"\n") + 1 :].rpartition(b"\r")[2].strip(b"\0 \x1a")
    is_short = last_line.count(dialect.delimiter.encode()) < sum(map(bool, dialect.names)) - 1
    if last_line[:1].isdigit() and is_short:
        raise WeakjetsError(f"{path} is truncated: its last line has fewer cells than the header")


def _parse_number(cell: str, decimal_mark: str | None) -> int | float:
    """Return the number in a cell that pandas did not recognise, or raise ValueError."""
    text = cell.strip().lower().replace("−", "-")
    text = _FLAGS.get(text, text)
    if text in _MISSING:
        return np.nan
    if decimal_mark is None and _AMBIGUOUS_NUMBER.fullmatch(text):
        raise ValueError(", whose separator may mark decimals or thousands; save more decimals")
    whole, mark, fraction = text.partition(decimal_mark or ("," if "," in text else "."))
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,' \u00a0\u202f]\d{3})+", whole):
        whole = re.sub(r"[^-\d]", "", whole)
    try:
        if "_" in text or "." in whole:
            raise ValueError
        return (
            int(whole)
            if not mark and whole.lstrip("+-").isdigit()
            else float(whole + (f".{fraction}" if mark else ""))
        )
    except ValueError:
        raise ValueError("") from None
