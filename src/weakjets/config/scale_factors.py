"""The settings of a scale-factor measurement."""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from weakjets.config.base import (
    BaseConfig,
    CaseInsensitive,
    Integer,
    Name,
    OneOrMany,
    split_at_commas,
)
from weakjets.config.expressions import Cut, find_column_names
from weakjets.config.mixtures import parse_number_table
from weakjets.config.report import ReportConfig
from weakjets.errors import WeakjetsError

OUTPUT_KIND = "scale-factor result"
MAX_REGIONS = 32
MAX_BINS = 200
MAX_WORKING_POINTS = 20
MAX_HISTOGRAM_CELLS = 10_000
MAX_VARIATION_MEMBERS = 1200
BUILT_IN_SOURCES = (
    "statistics_data",
    "statistics_simulation",
    "pt_spectrum",
    "heavy_flavour",
    "unmatched",
    "region_inconsistency",
)
_VARIATION_KINDS = (
    "simulation",
    "weights",
    "fraction_shifts",
    "columns",
    "energy_scale_error",
    "track_loss",
)
_INDEX_RANGE = re.compile(r"(\d+)\.\.(\d+)")


def _check_edges(edges: tuple[float, ...]) -> tuple[float, ...]:
    if len(edges) < 2 or edges[0] < 0 or any(low >= high for low, high in pairwise(edges)):
        raise ValueError("expected two or more increasing bin edges, from 0 upwards")
    return edges


def _expand_index_ranges(expressions: tuple[str, ...]) -> tuple[str, ...]:
    """Replace each `w[1..3]` by `w[1]`, `w[2]` and `w[3]`."""
    expanded: list[str] = []
    for expression in expressions:
        match = _INDEX_RANGE.search(expression)
        if match is None:
            expanded.append(expression)
            continue
        indices = range(int(match[1]), int(match[2]) + 1)
        if not indices or indices.stop - indices.start > MAX_VARIATION_MEMBERS:
            raise ValueError(f"the range {match[0]} must hold 1 to {MAX_VARIATION_MEMBERS} indices")
        expanded += [expression.replace(match[0], str(index)) for index in indices]
    return tuple(expanded)


SampleKind = Literal["data", "simulation", "alternative"]
_NumberList = BeforeValidator(parse_number_table)
Edges = Annotated[tuple[float, ...], _NumberList, AfterValidator(_check_edges)]
Efficiencies = Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], _NumberList]


class VariationConfig(BaseConfig):
    """One source of systematic error. Exactly one setting besides `combine` is given."""

    simulation: Annotated[tuple[str, ...], OneOrMany] = Field(
        (),
        description="The same regions in another simulation. It gives two errors: one from its "
        "quark fractions, and one from the non-closure when it takes the data's role.",
    )
    weights: Annotated[tuple[str, ...], OneOrMany, AfterValidator(_expand_index_ranges)] = Field(
        (),
        description="Columns or expressions that multiply the simulation's weight, one at a time. "
        "`LHEPdfWeight[1..100]` stands for a hundred of them.",
    )
    fraction_shifts: Annotated[tuple[Annotated[float, Field(gt=-1, lt=1)], ...], _NumberList] = (
        Field((), description="An absolute shift of each region's quark fraction.")
    )
    columns: Annotated[tuple[dict[str, str], ...], OneOrMany] = Field(
        (),
        description="Columns of the simulation to replace, as in {pt: Jet_pt_jesUp}; or a list of "
        "such mappings, such as one for up and one for down.",
    )
    energy_scale_error: Annotated[float, Field(gt=0, le=0.5)] | None = Field(
        None, description="Scale the simulated momenta up and down by this fraction, such as 0.02."
    )
    track_loss: Annotated[float, Field(gt=0, le=0.5)] | None = Field(
        None, description="Remove this fraction of the simulation's charged constituents."
    )
    combine: Annotated[Literal["envelope", "hessian", "replicas"], CaseInsensitive] = Field(
        "envelope",
        description="How the shifts of several weights or columns combine: the largest (envelope), "
        "their sum in quadrature (hessian) or their standard deviation (replicas).",
    )

    @model_validator(mode="after")
    def _check_single_kind(self) -> Self:
        kinds = [kind for kind in _VARIATION_KINDS if getattr(self, kind)]
        if len(kinds) != 1:
            raise ValueError(f"set exactly one of {', '.join(_VARIATION_KINDS)}; got {kinds}")
        if self.combine != "envelope" and len(self.weights or self.columns) < 2:
            raise ValueError(f"combine = {self.combine!r} needs two or more weights or columns")
        return self

    @property
    def expressions(self) -> tuple[str, ...]:
        """The columns and expressions that the simulation must provide."""
        replacements = (text for mapping in self.columns for text in mapping.values())
        return (*self.weights, *replacements)

    def list_source_names(self, name: str) -> tuple[str, ...]:
        """Return the error sources that this variation gives under its `name`."""
        return (f"{name}_fractions", f"{name}_non_closure") if self.simulation else (name,)


def _parse_variation(value: Any) -> Any:
    """Accept a list of regions, and the command line's `a,b` or `{key: value}`."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            return yaml.safe_load(value)
        except (yaml.YAMLError, RecursionError):
            raise ValueError("expected YAML, such as {weights: 'w[0..8]'}") from None
    regions = split_at_commas(value) if isinstance(value, str) else value
    return {"simulation": regions} if isinstance(regions, list | tuple) else regions


class ScaleFactorConfig(BaseConfig):
    """The bins, working points and variations of a scale-factor measurement."""

    pt_bins: Edges = Field(description="Bin edges in GeV. Jets outside them are left out.")
    eta_bins: Edges | None = Field(None, description="Bin edges in |η|; by default there are none.")
    quark_efficiencies: Efficiencies = Field(
        (),
        description="Working points that select quark jets, by their efficiency in simulation. "
        "If no working point is given, they are 0.5 and 0.7.",
    )
    gluon_efficiencies: Efficiencies = Field(
        (), description="Working points that select gluon jets, by their efficiency in simulation."
    )
    thresholds: Annotated[tuple[float, ...], _NumberList] = Field(
        (), description="Working points that select quark jets, at these fixed cuts on the score."
    )
    threshold_per_bin: bool = Field(
        False,
        description="Give each bin its own cut, so that the simulated efficiency is the same in "
        "all bins. By default a working point is one cut.",
    )
    region_cuts: Annotated[tuple[Cut, ...], OneOrMany] = Field(
        (),
        description="Cuts that divide each sample into regions, such as `abs(eta) < 1`.",
        json_schema_extra={"split_commas": False},
    )
    variations: dict[Name, Annotated[VariationConfig, BeforeValidator(_parse_variation)]] = Field(
        {},
        description="Systematic variations by name: another simulation's samples, as in "
        "herwig=a.root,b.root; or a mapping, as in 'jes={energy_scale_error: 0.02}'.",
    )
    flavour_column: str | None = Field(
        None,
        description="The simulation's column with the matched parton's PDG id. By default the "
        "flavour comes from `label` and `parton_id`.",
    )
    data_weight: str | None = Field(
        None,
        description="An expression for the weight of the data's jets, such as a trigger prescale. "
        "The setting `weight` applies only to simulations.",
    )
    shape_bin_count: Annotated[Integer, Field(ge=2, le=40)] = Field(
        12, description="The number of score bins in the correction of the whole distribution."
    )
    check_topics: bool = Field(
        True, description="Cross-check the simulated quark fractions with jet topics."
    )
    name: Name = Field("quark_gluon", description="The prefix of the corrections' names.")

    @model_validator(mode="before")
    @classmethod
    def _add_default_working_points(cls, data: Any) -> Any:
        keys = {"quark_efficiencies", "gluon_efficiencies", "thresholds"}
        if isinstance(data, dict) and not keys & data.keys():
            return data | {"quark_efficiencies": (0.5, 0.7)}
        return data

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        names = self.working_point_names
        if not 1 <= len(names) <= MAX_WORKING_POINTS or len(set(names)) < len(names):
            raise ValueError(
                f"quark_efficiencies, gluon_efficiencies and thresholds must give 1 to "
                f"{MAX_WORKING_POINTS} different working points; got {list(names)}"
            )
        if self.bin_count > MAX_BINS:
            raise ValueError(
                f"pt_bins and eta_bins give {self.bin_count} bins; the limit is {MAX_BINS}"
            )
        member_count = sum(len(v.weights or v.columns) or 1 for v in self.variations.values())
        if member_count > MAX_VARIATION_MEMBERS:
            raise ValueError(
                f"variations have {member_count} members; the limit is {MAX_VARIATION_MEMBERS}"
            )
        sources = [*BUILT_IN_SOURCES]
        for name, variation in self.variations.items():
            sources += variation.list_source_names(name)
        if repeated := sorted({source for source in sources if sources.count(source) > 1}):
            raise ValueError(f"variations: two error sources would be named {repeated[0]!r}")
        return self

    def check_region_counts(self, data_count: int, simulation_count: int) -> None:
        """Raise unless all samples and variations have the same, valid number of regions.

        Args:
            data_count: The number of regions in data, after `region_cuts`.
            simulation_count: The same in simulation.
        """
        if not 2 <= data_count <= MAX_REGIONS:
            raise WeakjetsError(
                f"data has {data_count} region(s), but the fit needs 2 to {MAX_REGIONS} with "
                "different quark fractions; give several samples, or region_cuts"
            )
        counts = {"simulation": simulation_count}
        for name, variation in self.variations.items():
            if sample_count := len(variation.simulation):
                counts[f"variations.{name}"] = sample_count * max(len(self.region_cuts), 1)
            elif variation.fraction_shifts:
                counts[f"variations.{name}.fraction_shifts"] = len(variation.fraction_shifts)
        for key, count in counts.items():
            if count != data_count:
                raise WeakjetsError(
                    f"{key} has {count} region(s), but data has {data_count}; they must be the "
                    "same regions, in the same order"
                )
        selection_count = len(self.working_point_names) + self.shape_bin_count
        if (cell_count := data_count * self.bin_count * selection_count) > MAX_HISTOGRAM_CELLS:
            raise WeakjetsError(
                f"{data_count} regions × {self.bin_count} bins × {selection_count} working points "
                f"and score bins give {cell_count} cells; the limit is {MAX_HISTOGRAM_CELLS}"
            )

    @property
    def bin_count(self) -> int:
        """The number of bins in pT and |η| together."""
        return (len(self.pt_bins) - 1) * (len(self.eta_bins) - 1 if self.eta_bins else 1)

    @property
    def working_point_names(self) -> tuple[str, ...]:
        """The working points in the outputs' order, such as `quark_50` and `cut_0.5`."""
        return (
            *(f"quark_{100 * efficiency:g}" for efficiency in self.quark_efficiencies),
            *(f"gluon_{100 * efficiency:g}" for efficiency in self.gluon_efficiencies),
            *(f"cut_{threshold:g}" for threshold in self.thresholds),
        )

    def list_expressions(self, sample_kind: SampleKind) -> list[str]:
        """Return the columns and expressions, besides the score's, that a sample must provide."""
        expressions = [name for cut in self.region_cuts for name in find_column_names(cut)]
        optional = self.data_weight if sample_kind == "data" else self.flavour_column
        if optional:
            expressions.append(optional)
        if sample_kind == "simulation":
            expressions += [text for v in self.variations.values() for text in v.expressions]
        return list(dict.fromkeys(expressions))


class StudyScaleFactorConfig(ScaleFactorConfig):
    """A measurement in a study. Its variations name other simulations by the study's samples."""

    training: Name | None = Field(
        None, description="The training whose first tagger is calibrated."
    )
    score: str | None = Field(None, description="The column to calibrate, in place of a tagger.")
    data: Annotated[tuple[Name, ...], OneOrMany] = Field(description="The data's samples.")
    simulation: Annotated[tuple[Name, ...], OneOrMany] = Field(
        description="The same regions in simulation."
    )

    @model_validator(mode="after")
    def _check_tagger_and_samples(self) -> Self:
        if (self.training is None) == (self.score is None):
            raise ValueError("set exactly one of training and score")
        for key, names in (("data", self.data), ("simulation", self.simulation)):
            if len(set(names)) < len(names):
                raise ValueError(f"{key} = {list(names)} names a sample twice")
        return self

    @property
    def sample_names_by_kind(self) -> dict[SampleKind, tuple[str, ...]]:
        """The study's samples that the measurement reads."""
        alternatives = tuple(name for v in self.variations.values() for name in v.simulation)
        return {"data": self.data, "simulation": self.simulation, "alternative": alternatives}


class ScaleFactorJobConfig(BaseConfig):
    """One job of the scale-factor stage."""

    measurement: StudyScaleFactorConfig = Field(description="The study's entry.")
    tagger: str | None = Field(description="The directory of the training's tagger.")
    files: dict[str, tuple[str, ...]] = Field(description="The jets files of each sample.")
    report: ReportConfig = Field(description="The labels on the figures.")
