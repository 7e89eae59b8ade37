"""Results whose fields are NumPy arrays, and are stored as JSON lists."""

from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from weakjets.results import Result

StoredArray = Annotated[
    Any,
    PlainValidator(lambda values: np.array(values, np.float64)),
    PlainSerializer(lambda array: array.tolist()),
]


class ArrayResult(Result):
    """A result with `StoredArray` fields. Two are equal if their stored data are."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.to_dict() == other.to_dict()
