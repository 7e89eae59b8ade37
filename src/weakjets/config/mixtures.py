"""Settings that describe mixtures, and how they are split and guarded."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator

from weakjets.config.base import BaseConfig, OneOrMany, Seed

MAX_MIXTURES = 1000
MIN_JETS = 10  # in each split of each mixture


def parse_number_table(value: Any) -> Any:
    """Return numbers, or rows of numbers, as tuples. As text, `1:2,3:4` is two rows."""
    if value is None:
        return None
    value = value.tolist() if hasattr(value, "tolist") else value
    try:
        if isinstance(value, str):
            parts = value.strip("[] ").split(",")
            value = [part.split(":") for part in parts] if ":" in value else parts
        entries: list[Any] = [value] if isinstance(value, int | float) else list(value)
        if all(hasattr(entry, "__len__") and not isinstance(entry, str) for entry in entries):
            return tuple(tuple(map(float, entry)) for entry in entries)
        return tuple(map(float, entries))
    except (TypeError, ValueError):
        raise ValueError("expected numbers such as 0.88,0.37") from None


def _parse_numbers(value: Any) -> Any:
    numbers = parse_number_table(value)
    if numbers and isinstance(numbers[0], tuple):
        raise ValueError("expected one list of numbers, such as 200,300,500")
    return numbers


NumberTable = Annotated[Any, PlainValidator(parse_number_table)]
Numbers = Annotated[Any, BeforeValidator(_parse_numbers)]


class FractionsConfig(BaseConfig):
    """The quark fractions of a set of mixtures."""

    fractions: NumberTable = Field(
        None,
        description="Each mixture's quark fraction, as in 0.88,0.37; or one per pT bin, as in "
        "0.8:0.9,0.3:0.4. If they are unknown, put the most quark-rich sample first.",
    )
    fraction_errors: NumberTable = Field(
        None, description="The fractions' standard deviations: one, or one per mixture."
    )
    fraction_correlation: Annotated[float, Field(ge=-1, le=1)] = Field(
        0.0, description="The correlation between the fraction errors of any two mixtures."
    )
    pt_bins: Numbers = Field(
        None, description="Bin edges in GeV, for fractions and working points per bin."
    )


class GuardConfig(BaseConfig):
    """The checks and corrections that keep a tagger from learning anything but flavour."""

    equalise_pt: bool = Field(True, description="Reweight the mixtures to one pT spectrum.")
    reweight_columns: Annotated[tuple[str, ...], OneOrMany] = Field(
        (), description="Further columns to equalise between the mixtures, such as eta and npv."
    )
    check_order: bool = Field(True, description="Stop if the fractions look swapped.")
    check_closure: bool = Field(
        True, description="Withhold the label-free results if a closure test fails."
    )


class SplitConfig(BaseConfig):
    """How events are divided between training, early stopping and the performance."""

    holdout: Annotated[float, Field(ge=0, le=0.8)] = Field(
        0.1, description="The fraction of the events that is kept unseen, for the performance."
    )
    validation_fraction: Annotated[float, Field(gt=0, le=0.5)] | None = Field(
        None,
        description="The fraction of the events for early stopping; by default 0.05 to 0.1, "
        "depending on the number of jets.",
    )
    split_seed: Seed = Field(0, description="Decides which events enter which split.")
