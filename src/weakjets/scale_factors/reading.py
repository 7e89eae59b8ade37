"""Reading regions chunk by chunk into histograms and a subsample."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import awkward as ak
import numpy as np

from weakjets.config.scale_factors import ScaleFactorConfig, VariationConfig
from weakjets.errors import WeakjetsError
from weakjets.jets.kinematics import Array
from weakjets.progress import track_progress
from weakjets.scale_factors import inputs
from weakjets.scale_factors.histograms import Histograms, SampleYields
from weakjets.scale_factors.inputs import ColumnScorer, JetColumns, Region, Scorer
from weakjets.scale_factors.selections import ScoreSelections
from weakjets.scale_factors.spectrum import SpectrumReweighter
from weakjets.scale_factors.subsample import EventSubsample
from weakjets.scale_factors.variations import list_transforms

SUBSAMPLE_JET_COUNT = 1_000_000
MIN_BIN_CAPACITY = 5_000


@dataclass(frozen=True)
class Chunk:
    """One chunk of a region's `jets`, its `columns`, and the mask of its training jets."""

    jets: ak.Array
    columns: JetColumns
    is_training: Array


class SampleReader:
    """Reads the regions of the data, or of one simulation, once or twice.

    Attributes:
        jet_counts: Per region, the jets that were `read` and `used`, and those left out because
            they were `training` jets or `unscored`.
    """

    def __init__(
        self,
        regions: Sequence[Region],
        scorer: Scorer,
        config: ScaleFactorConfig,
        is_simulation: bool,
    ) -> None:
        self.regions = regions
        self.jet_counts: list[Counter[str]] = [Counter() for _ in regions]
        self._scorer, self._config, self._is_simulation = scorer, config, is_simulation
        bin_capacity = SUBSAMPLE_JET_COUNT // (len(regions) * config.bin_count)
        self._subsamples = [
            EventSubsample(config.bin_count, max(bin_capacity, MIN_BIN_CAPACITY)) for _ in regions
        ]
        self._is_first_pass = True
        # A network's scores and training masks by region and chunk, kept for the second pass.
        self._score_cache: dict[tuple[int, int], tuple[Array, Array]] = {}

    def read_subsamples(self) -> list[JetColumns]:
        """Return a subsample of each region, reading the regions if no pass has yet."""
        if self._is_first_pass:
            for index, region in enumerate(self.regions):
                with _name_region_in_errors(region):
                    for _ in self._iterate_chunks(index, cache_scores=True):
                        pass
            self._is_first_pass = False
        return [subsample.collect() for subsample in self._subsamples]

    def read_yields(
        self,
        selections: ScoreSelections,
        variations: Mapping[str, VariationConfig] | None = None,
        reweighters: Sequence[SpectrumReweighter] = (),
    ) -> SampleYields:
        """Read the regions, and return their yields.

        Args:
            selections: The cuts on the score.
            variations: Each one of weights or inputs fills `SampleYields.varied`.
            reweighters: One per region, for the varied yields named `pt_spectrum`.
        """
        flavour_count = len(inputs.FLAVOUR_NAMES) if self._is_simulation else 1
        # The additional bin collects the jets that are left out.
        shape = (self._config.bin_count + 1, selections.interval_count)
        histograms = Histograms((*shape, len(self.regions), flavour_count), selections)
        for index, region in enumerate(self.regions):
            with _name_region_in_errors(region):
                for chunk in self._iterate_chunks(index, cache_scores=False):
                    cells = histograms.find_cells(chunk.columns, index)
                    histograms.fill_nominal(cells, chunk.columns)
                    if reweighters:
                        weights = reweighters[index].compute_weights(chunk.columns)
                        histograms.fill_varied("pt_spectrum", 0, cells, weights)
                    self._fill_variations(histograms, chunk, cells, index, variations or {})
        self._is_first_pass = False
        return histograms.to_yields()

    def _fill_variations(
        self,
        histograms: Histograms,
        chunk: Chunk,
        cells: Array,
        region_index: int,
        variations: Mapping[str, VariationConfig],
    ) -> None:
        columns = chunk.columns
        is_used = columns.bins < self._config.bin_count
        for name, variation in variations.items():
            for member, expression in enumerate(variation.weights):
                factors = inputs.read_weights(chunk.jets, expression, is_used)
                histograms.fill_varied(name, member, cells, columns.weights * factors)
            for member, transform in enumerate(list_transforms(variation)):
                jets = transform(chunk.jets)
                scores = self._scorer.compute_scores(jets)
                bins = inputs.assign_bins(jets, scores, chunk.is_training, self._config)
                varied = replace(columns, scores=scores, bins=bins)
                varied_cells = histograms.find_cells(varied, region_index)
                histograms.fill_varied(name, member, varied_cells, columns.weights)

    def _iterate_chunks(self, region_index: int, cache_scores: bool) -> Iterator[Chunk]:
        region, jet_count = self.regions[region_index], 0
        total = None if self._is_first_pass else self.jet_counts[region_index]["read"]
        with track_progress(f"reading {region.name}", total) as report_progress:
            for chunk_index, jets in enumerate(region.iterate_chunks()):
                key = (region_index, chunk_index)
                if key in self._score_cache:
                    scores, is_training = self._score_cache.pop(key)
                else:
                    scores = self._scorer.compute_scores(jets)
                    is_training = self._scorer.find_training_jets(jets)
                if cache_scores and not isinstance(self._scorer, ColumnScorer):
                    self._score_cache[key] = scores, is_training
                scores = scores.astype(np.float64, copy=False)
                bins = inputs.assign_bins(jets, scores, is_training, self._config)
                columns = inputs.extract_columns(
                    jets, scores, bins, self._config, self._is_simulation
                )
                chunk = Chunk(jets, columns, is_training)
                if self._is_first_pass:
                    self._record_chunk(chunk, region_index)
                yield chunk
                jet_count += len(jets)
                report_progress(jet_count)
        self._check_jet_counts(self.jet_counts[region_index], jet_count)

    def _record_chunk(self, chunk: Chunk, region_index: int) -> None:
        self._subsamples[region_index].add(chunk.columns)
        self.jet_counts[region_index].update(
            read=len(chunk.jets),
            training=int(chunk.is_training.sum()),
            unscored=int((~chunk.is_training & ~np.isfinite(chunk.columns.scores)).sum()),
            used=int((chunk.columns.bins < self._config.bin_count).sum()),
        )

    def _check_jet_counts(self, counts: Counter[str], jet_count: int) -> None:
        if jet_count != counts["read"]:
            raise WeakjetsError(f"it had {counts['read']} jets, and {jet_count} when read again")
        if not counts["used"]:
            outside_count = counts["read"] - counts["training"] - counts["unscored"]
            raise WeakjetsError(
                f"none of its {counts['read']} jets can be used: {counts['training']} are in the "
                f"tagger's training events, {counts['unscored']} have no finite score, and "
                f"{outside_count} are outside pt_bins = {list(self._config.pt_bins)} or eta_bins"
            )


@contextmanager
def _name_region_in_errors(region: Region) -> Iterator[None]:
    try:
        yield
    except WeakjetsError as error:
        raise WeakjetsError(f"{region.name}: {error}") from error
