"""Counting the jets that a tagger could not score, or that are unlike its training jets."""

from collections import Counter
from collections.abc import Mapping, Sequence

import awkward as ak
import numpy as np

from weakjets.jets.kinematics import Array
from weakjets.jets.table import get_column
from weakjets.samples.inputs import RANGE_MARGIN

# Fewer jets than this fraction outside the training range give no warning.
MIN_REPORTED_FRACTION = 0.01


class ScoringDiagnostics:
    """Accumulates, over any number of chunks, what the user must know about the scores.

    Args:
        training_range: The training jets' range in `pt` and in each feature column.
    """

    def __init__(self, training_range: Mapping[str, Sequence[float]]) -> None:
        self.jet_count = 0
        self._training_range = training_range
        self._unscored_counts: Counter[str] = Counter()
        self._outside_counts: Counter[str] = Counter()
        self._outside_medians: dict[str, float] = {}

    def add(self, jets: ak.Array, unusable: Mapping[str, Array]) -> None:
        """Count a chunk of `jets`, with the masks from `TaggerInputs.find_unusable_jets`."""
        self.jet_count += len(jets)
        self._unscored_counts.update({reason: int(m.sum()) for reason, m in unusable.items()})
        is_scored = ~np.any(list(unusable.values()), axis=0)
        for name, (low, high) in self._training_range.items():
            if name not in jets.fields:
                continue
            values = get_column(jets, name)[is_scored]
            scales = (low, high) if name == "pt" else (high - low, high - low)
            below, above = (RANGE_MARGIN * scale for scale in scales)
            outside = values[(values < low - below) | (values > high + above)]
            if len(outside):
                self._outside_counts[name] += len(outside)
                self._outside_medians[name] = float(np.median(outside))

    def list_messages(self) -> list[str]:
        """Return one warning for each cause that was counted."""
        messages = [
            f"{count} of {self.jet_count} jets have {reason}; their score is NaN"
            for reason, count in (+self._unscored_counts).items()
        ]
        for name, count in self._outside_counts.items():
            if count < MIN_REPORTED_FRACTION * self.jet_count:
                continue
            (low, high), median = self._training_range[name], self._outside_medians[name]
            hint = " Is the file in MeV?" if 0 < low <= median / 1000 <= 2 * high else ""
            messages.append(
                f"{count} of {self.jet_count} jets have a {name} (typically {median:.4g}) far "
                f"outside the training range, {low:.4g} to {high:.4g}; their scores are "
                f"unreliable.{hint}"
            )
        return messages
