"""EnergyFlow's files: `X` is jets × particles × (pT, y, φ, PDG id), padded with zeros."""

import math
import zipfile
from collections.abc import Iterator
from typing import IO

import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.io.readers.chunks import Chunk, ReadRequest
from weakjets.io.readers.momenta import convert_particles, remove_padding, sum_constituents
from weakjets.io.readers.rows import Rows
from weakjets.jets import kinematics as kin
from weakjets.jets.labels import UNKNOWN

CHUNK_JETS = 5000


def iterate_energyflow_rows(stream: IO[bytes], request: ReadRequest) -> Iterator[Rows]:
    """Yield the jets of an open `.npz` file."""
    with np.load(stream) as file:
        if "X" not in file:
            raise WeakjetsError(f"it has no array X, but {', '.join(file.files)}")
        labels = file.get("y")
    # np.load would unpack all of X at once.
    with zipfile.ZipFile(stream) as archive, archive.open("X.npy") as member:
        np.lib.format.read_magic(member)
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(member)
        if len(shape) != 3 or shape[2] not in (3, 4) or dtype.kind != "f" or fortran_order:
            raise WeakjetsError(
                f"X must be floats in C order, shaped jets × particles × "
                f"(pT, y, φ, PDG id), but it is {dtype} {shape}"
            )
        if labels is None:
            labels = np.full(shape[0], UNKNOWN)
        if labels.shape != shape[:1] or not np.isin(labels, (1, 0, UNKNOWN)).all():
            raise WeakjetsError(f"y must hold a 1 or 0 for each of the {shape[0]} jets")
        for start in range(0, max(shape[0], 1), CHUNK_JETS):
            size = min(CHUNK_JETS, shape[0] - start)
            block = member.read(size * math.prod(shape[1:]) * dtype.itemsize)
            table = np.frombuffer(block, dtype).reshape(size * shape[1], shape[2])
            columns = dict(zip(("pt", "rapidity", "phi", "pdg_id"), table.T, strict=False))
            columns, counts = remove_padding(columns, np.full(size, shape[1]))
            particles = convert_particles(columns, request.source.unit or "gev")
            jets = sum_constituents(particles, counts)
            jets["label"] = labels[start : start + size].astype(np.int8)
            yield Rows(Chunk(jets, {"constituents": kin.build_ragged_records(particles, counts)}))
