"""HDF5 files as tables: datasets, or the fields of compound datasets, with a jet per row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import h5py
import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.io.readers.tables import Table, compute_chunk_rows
from weakjets.jets.ragged import Column, convert_numpy


class Hdf5Table(Table):
    """The datasets that are as long as `jets` or, without it, that have the commonest length."""

    file_format = "hdf5"

    def __init__(self, file: h5py.File, path: str) -> None:
        keys: list[str] = []
        file.visit(keys.append)
        datasets = {k: file[k] for k in keys if isinstance(file[k], h5py.Dataset) and file[k].shape}
        if not datasets:
            raise WeakjetsError(f"{path} holds no arrays")
        lengths = Counter(map(len, datasets.values()))
        row_count = len(datasets["jets"]) if "jets" in datasets else lengths.most_common(1)[0][0]
        self._columns: dict[str, tuple[Any, str]] = {
            ".".join(filter(None, [*key.split("/"), member])): (dataset, member)
            for key, dataset in datasets.items()
            if len(dataset) == row_count
            for member in dataset.dtype.names or [""]
        }
        super().__init__(path, list(self._columns), row_count, None)

    def _get_dtype(self, name: str) -> np.dtype[Any]:
        dataset, member = self._columns[name]
        return dataset.dtype[member] if member else dataset.dtype

    def get_depth(self, name: str) -> int | None:
        """Return the number of list levels of a column, or None if it does not hold numbers."""
        dtype = self._get_dtype(name)
        return self._columns[name][0].ndim - 1 + dtype.ndim if dtype.base.kind in "biuf" else None

    def describe_type(self, name: str) -> str:
        """Return what a column holds, for an error message."""
        return str(self._get_dtype(name))

    def iterate_rows(self, names: Sequence[str], chunk_bytes: int) -> Iterator[dict[str, Column]]:
        """Yield the numeric columns `names` in chunks; at least one."""
        datasets = {self._columns[name][0].name: self._columns[name][0] for name in names}
        byte_count = sum(dataset.nbytes for dataset in datasets.values())
        step = compute_chunk_rows(byte_count / max(self.row_count, 1), chunk_bytes)
        for start in range(0, max(self.row_count, 1), step):
            # HDF5 decompresses whole records, so a dataset is read once for all of its members.
            blocks = {key: dataset[start : start + step] for key, dataset in datasets.items()}
            columns = {}
            for name in names:
                dataset, member = self._columns[name]
                block = blocks[dataset.name]
                column = convert_numpy(block[member] if member else block)
                assert column is not None
                columns[name] = column
            yield columns
