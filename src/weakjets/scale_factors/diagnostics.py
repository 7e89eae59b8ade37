"""The warnings of a measurement."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from weakjets.config.scale_factors import ScaleFactorConfig
from weakjets.scale_factors.binning import format_bin_name
from weakjets.scale_factors.results import FittedFactors
from weakjets.scale_factors.uncertainties import MIN_P_VALUE, compute_errors

MAX_LISTED_BINS = 5


def list_warnings(
    config: ScaleFactorConfig, factors: FittedFactors, table: pd.DataFrame, jet_counts: pd.DataFrame
) -> tuple[str, ...]:
    """Return a sentence for each thing that limits the result."""
    return (
        *_describe_rows(table),
        *_describe_variations(config, factors),
        *_describe_scores(factors, jet_counts),
    )


def _describe_rows(table: pd.DataFrame) -> Iterator[str]:
    rows = table.assign(bin_name=list(map(format_bin_name, table.to_dict("records"))))
    unmeasured = rows[rows["reason"] != ""].groupby(["bin_name", "reason"], sort=False)
    for _, group in unmeasured:
        names = ", ".join(group["working_point"].unique())
        first_row = group.iloc[0]
        yield f"{first_row['bin_name']} is not measured for {names}: {first_row['reason']}."
    if (disagrees := rows["p_value"] < MIN_P_VALUE).any():
        yield (
            f"The regions disagree (p < {MIN_P_VALUE}) in {_format_bins(rows[disagrees])}. "
            "The source region_inconsistency enlarges the statistical errors by √(χ²/ndf)."
        )
    if (is_outside := (rows["efficiency_data"] < 0) | (rows["efficiency_data"] > 1)).any():
        yield (
            f"An efficiency in data lies outside 0 to 1, within its error, in "
            f"{_format_bins(rows[is_outside])}. The correctionlib file holds the nearest limit."
        )


def _format_bins(rows: pd.DataFrame) -> str:
    names = (rows["bin_name"] + " (" + rows["working_point"] + ")").unique()
    text = ", ".join(names[:MAX_LISTED_BINS])
    omitted_count = len(names) - MAX_LISTED_BINS
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text


def _describe_variations(config: ScaleFactorConfig, factors: FittedFactors) -> Iterator[str]:
    variations = config.variations.values()
    if not any(v.simulation or v.weights or v.fraction_shifts for v in variations):
        yield (
            "The errors include none on the simulated quark fractions, which usually leads. Add "
            "another simulation, weights or fraction_shifts to variations."
        )
    for name, variation in config.variations.items():
        errors = compute_errors(factors.sources[variation.list_source_names(name)[0]])
        measured_errors = errors[np.isfinite(errors)]
        if not variation.simulation and measured_errors.size and measured_errors.max() < 1e-12:
            yield f"The variation {name} changes no factor; check that it varies what is used."


def _describe_scores(factors: FittedFactors, jet_counts: pd.DataFrame) -> Iterator[str]:
    if not factors.selections.is_quark_high:
        yield "In simulation the score is higher for gluon jets, so quark jets pass below a cut."
    for row in jet_counts[jet_counts["unscored"] > 0].itertuples():
        yield (
            f"{row.unscored} of {row.read} jets in {row.region} have no finite score, and are "
            "left out."
        )
