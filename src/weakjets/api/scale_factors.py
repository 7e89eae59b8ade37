"""`wj.measure_scale_factors`, and its result."""

import gzip
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import awkward as ak
import pandas as pd

from weakjets.aliases import PathLike
from weakjets.config.report import ReportConfig
from weakjets.config.scale_factors import (
    OUTPUT_KIND,
    SampleKind,
    ScaleFactorConfig,
    VariationConfig,
)
from weakjets.config.selection import SelectionConfig
from weakjets.config.sources import SourceConfig
from weakjets.errors import WeakjetsError, WeakjetsWarning
from weakjets.io.atomic import write_directory_atomically
from weakjets.io.provenance import Provenance
from weakjets.io.readers.chunks import ReadRequest
from weakjets.io.readers.samples import JetStream
from weakjets.jets.kinematics import Array
from weakjets.jets.table import apply_cut
from weakjets.samples.building import build_sample
from weakjets.samples.loading import (
    describe_reading,
    is_location,
    iterate_input_chunks,
    name_samples,
)
from weakjets.scale_factors import measurement
from weakjets.scale_factors.inputs import ColumnScorer, Region
from weakjets.scale_factors.results import ScaleFactorMeasurement
from weakjets.scale_factors.variations import list_expression_terms
from weakjets.tagger.diagnostics import ScoringDiagnostics
from weakjets.tagger.manifest import MANIFEST

if TYPE_CHECKING:
    from weakjets.tagger.tagger import Tagger


@dataclass(frozen=True, eq=False)
class ScaleFactorResult(ScaleFactorMeasurement):
    """Data/simulation scale factors for quark and gluon jets.

    Attributes:
        score_name: The calibrated column, or the tagger's model and hash.
        provenance: The settings, input files and software versions.
    """

    score_name: str
    provenance: Provenance = field(repr=False)

    def format_corrections(self) -> str:
        """Return the correctionlib JSON, for `correctionlib.CorrectionSet.from_string`."""
        from weakjets.scale_factors.corrections import format_correction_set

        description = (
            f"Quark/gluon scale factors for {self.score_name}, measured by weakjets "
            f"{self.provenance.versions.get('weakjets', '')} on {self.provenance.date}."
        )
        return format_correction_set(self, description)

    def save(self, output_directory: PathLike, overwrite: bool = False, **settings: Any) -> None:
        """Write report.html, table.csv, scale_factors.json.gz, covariance.csv and figures/.

        Args:
            output_directory: A new or empty directory.
            overwrite: Replace a result that is there. Other files in the directory are kept.
            **settings: The fields of `ReportConfig`.
        """
        from weakjets.report.scale_factor_report import write_scale_factor_report
        from weakjets.report.summary import format_csv

        config = ReportConfig.parse(settings)
        with write_directory_atomically(output_directory, OUTPUT_KIND, overwrite) as draft:
            (draft / "table.csv").write_text(format_csv(self.table), encoding="utf-8")
            covariance = pd.DataFrame(self.compute_covariance())
            covariance.to_csv(draft / "covariance.csv", header=False, index=False, na_rep="nan")
            corrections = gzip.compress(self.format_corrections().encode(), mtime=0)
            (draft / "scale_factors.json.gz").write_bytes(corrections)
            write_scale_factor_report(draft, self, self.score_name, self.provenance, config)


def measure_scale_factors(
    tagger: "Tagger | PathLike",
    data: Any,
    simulation: Any,
    *,
    variations: Mapping[str, Any] | None = None,
    **settings: Any,
) -> ScaleFactorResult:
    """Measure a tagger's quark and gluon efficiencies in data, relative to those in simulation.

    Args:
        tagger: A tagger or its directory; or the name of a score column, such as `"Jet_qgl"`.
            The events that a tagger was trained on are left out of all samples.
        data: Two or more regions with different quark fractions, as a list or as a dict by name.
            A region is jets in memory or the location of files, as for `fit`. No label is read.
        simulation: The same regions in simulation, with a `label` or a `parton_id`.
        variations: Systematic variations by name. Each is a list with the same regions in another
            simulation, or a dict with the fields of `VariationConfig`.
        **settings: `pt_bins`, `quark_efficiencies` and the other fields of `ScaleFactorConfig`;
            for locations, also those of `SourceConfig` and `SelectionConfig`.

    Raises:
        WeakjetsError: For bad input. A bin that cannot be measured is no error: it gets NaN, a
            `reason` in the table, and a warning.
    """
    source = SourceConfig.parse(SourceConfig.pop_settings(settings))
    selection = SelectionConfig.parse(SelectionConfig.pop_settings(settings))
    if not isinstance(variations, Mapping | None):
        raise WeakjetsError("variations must be a dict by name, as in {'herwig': [a, b]}")
    described, alternatives = {}, {}
    for name, variation in (variations or {}).items():
        is_description = isinstance(variation, Mapping | VariationConfig | str)
        fields = variation if is_description else {"simulation": variation}
        if isinstance(fields, Mapping) and "simulation" in fields:
            alternatives[str(name)] = fields["simulation"]
            names = list(_name_regions(fields["simulation"], str(name)))
            fields = {**fields, "simulation": names}
        described[name] = fields
    config = ScaleFactorConfig.parse(settings | {"variations": described})
    if isinstance(data, Mapping) and isinstance(simulation, Mapping):
        if data.keys() != simulation.keys():
            raise WeakjetsError(
                f"data has the regions {list(data)}, but simulation has {list(simulation)}"
            )
        simulation = {f"{name} (simulation)": simulation[name] for name in data}
    return measure_samples(tagger, data, simulation, config, source, selection, alternatives)


def measure_samples(
    tagger: "Tagger | PathLike",
    data: Any,
    simulation: Any,
    config: ScaleFactorConfig,
    source: SourceConfig,
    selection: SelectionConfig,
    alternatives: Mapping[str, Any] | None = None,
) -> ScaleFactorResult:
    """Measure with validated settings; see `measure_scale_factors`.

    `alternatives` has the samples of each variation that is a simulation. By default they are
    the locations that `config` names.
    """
    scorer = _build_scorer(tagger)
    builder = _RegionBuilder(scorer, config, source, selection)
    data_regions = builder.build_regions(data, "data", "data")
    simulated_regions = builder.build_regions(simulation, "simulation", "simulation")
    alternative_regions = {
        name: builder.build_regions(
            (alternatives or {}).get(name, variation.simulation), name, "alternative"
        )
        for name, variation in config.variations.items()
        if variation.simulation
    }
    measured = measurement.measure_scale_factors(
        scorer, data_regions, simulated_regions, alternative_regions, config
    )
    for message in measured.warnings:
        warnings.warn(message, WeakjetsWarning, stacklevel=3)
    provenance = Provenance.record(
        config.to_dict() | describe_reading(ReadRequest(source, selection)),
        builder.files,
        None if isinstance(scorer, ColumnScorer) else scorer.tagger.hash,
    )
    return ScaleFactorResult(**vars(measured), score_name=scorer.name, provenance=provenance)


@dataclass(frozen=True)
class _TaggerScorer:
    """Adapts a tagger to the measurement's `Scorer`."""

    tagger: "Tagger"

    @property
    def name(self) -> str:
        return f"Score of tagger {self.tagger.hash} ({self.tagger.config.model})"

    @property
    def reads_constituents(self) -> bool:
        return self.tagger.inputs.reads_constituents

    def compute_scores(self, jets: ak.Array) -> Array:
        return self.tagger.score_chunk(jets, ScoringDiagnostics({}))

    def find_training_jets(self, jets: ak.Array) -> Array:
        return self.tagger.find_training_jets(build_sample(jets, "this region"))


def _build_scorer(tagger: Any) -> ColumnScorer | _TaggerScorer:
    is_text = isinstance(tagger, str)
    if is_text and not tagger.endswith("/") and not os.path.isfile(Path(tagger, MANIFEST)):
        return ColumnScorer(tagger)
    # A score column needs no network library, so the import is here.
    from weakjets.tagger.tagger import Tagger, load

    if not isinstance(tagger, Tagger | str | os.PathLike):
        raise WeakjetsError(
            "tagger must be a Tagger, its directory or the name of a score column, "
            f"not {type(tagger).__name__}"
        )
    return _TaggerScorer(tagger if isinstance(tagger, Tagger) else load(tagger))


def _name_regions(samples: Any, parameter: str) -> dict[str, Any]:
    """Return the `samples` by name. A single one, for `region_cuts`, needs no list."""
    is_collection = isinstance(samples, list | tuple | Mapping)
    return name_samples(samples if is_collection else [samples], parameter)


class _RegionBuilder:
    """Turns samples into regions that yield only the columns that a measurement needs.

    Attributes:
        files: The files of each sample so far that is a location.
    """

    def __init__(
        self,
        scorer: ColumnScorer | _TaggerScorer,
        config: ScaleFactorConfig,
        source: SourceConfig,
        selection: SelectionConfig,
    ) -> None:
        self.files: list[Sequence[str]] = []
        self._config = config
        if isinstance(scorer, ColumnScorer):
            self._request = ReadRequest(source, selection, False, (scorer.name,))
        else:
            self._request = scorer.tagger.build_read_request(source, selection)

    def build_regions(self, samples: Any, parameter: str, kind: SampleKind) -> list[Region]:
        request = self._build_request(kind)
        regions = []
        for name, sample in _name_regions(samples, parameter).items():
            if is_location(sample):
                self.files.append(JetStream(sample, request).files)
            else:
                _refuse_reading_settings(name, request)
            iterate_chunks = partial(_iterate_region, sample, request)
            regions += [
                Region(f"{name}, {cut}" if cut else name, partial(iterate_chunks, cut))
                for cut in self._config.region_cuts or [None]
            ]
        return regions

    def _build_request(self, kind: SampleKind) -> ReadRequest:
        request = self._request
        features = (*(request.features or ()), *self._config.list_expressions(kind))
        optional_columns: tuple[str, ...] = ("eta", "label", "parton_id")
        # A variation of these columns also changes the score's inputs that are computed from them.
        optional_columns += tuple(list_expression_terms(request.features or ()))
        if kind == "data":
            optional_columns = ("eta",)
            source = request.source.model_copy(update={"weight": None})
            request = replace(request, source=source)
        return replace(
            request, features=tuple(dict.fromkeys(features)), optional_columns=optional_columns
        )


def _refuse_reading_settings(name: str, request: ReadRequest) -> None:
    """Raise if a setting that changes the jets, or their weights, would be ignored."""
    settings = request.selection.model_dump(exclude_defaults=True)
    settings |= request.source.model_dump(
        include={"weight", "cross_sections"}, exclude_defaults=True
    )
    if settings:
        key, value = settings.popitem()
        raise WeakjetsError(
            f"{key} = {value!r} applies to files, but {name} is in memory; pass it to read_jets, "
            "or select the jets and set their `weight` column yourself"
        )


def _iterate_region(sample: Any, request: ReadRequest, cut: str | None) -> Iterator[ak.Array]:
    for jets in iterate_input_chunks(sample, request):
        yield jets[apply_cut(jets, cut)] if cut else jets
