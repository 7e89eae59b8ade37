"""A trained tagger: it scores jets, is measured on other mixtures, and is saved."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import scipy

from weakjets.aliases import PathLike
from weakjets.config.mixtures import FractionsConfig, GuardConfig
from weakjets.config.report import ReportConfig
from weakjets.config.selection import SelectionConfig
from weakjets.config.sources import SourceConfig
from weakjets.encoding.parallel import map_in_threads
from weakjets.errors import WeakjetsError, WeakjetsWarning
from weakjets.evaluation.columns import CONTEXT_COLUMNS
from weakjets.evaluation.decorrelation import DecorrelationInputs
from weakjets.evaluation.performance import (
    Performance,
    assess_labelled_performance,
    assess_performance,
)
from weakjets.io.arrays import convert_to_jets
from weakjets.io.atomic import write_directory_atomically
from weakjets.io.readers.chunks import ReadRequest
from weakjets.jets.constituents import find_present, iterate_slices
from weakjets.jets.kinematics import Array
from weakjets.mixtures.cut_flows import USABLE_STEP
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.mixtures.preparation import prepare_mixtures
from weakjets.mixtures.splitting import MixtureSplits
from weakjets.progress import log
from weakjets.samples.building import build_sample
from weakjets.samples.inputs import TaggerInputs
from weakjets.samples.loading import is_location, load_samples
from weakjets.samples.sample import Sample
from weakjets.tagger.decorrelation import collect_decorrelation_inputs
from weakjets.tagger.diagnostics import ScoringDiagnostics
from weakjets.tagger.manifest import OUTPUT_KIND, list_tagger_files, read_manifest
from weakjets.tagger.serialization import TaggerState

# Training jets serve the closure tests of an evaluation if each mixture has this many.
MIN_CONTROL_JETS = 500


class Tagger(TaggerState):
    """Maps jets to scores, which are logits: higher is more quark-like. It can be pickled."""

    @property
    def inputs(self) -> TaggerInputs:
        """What the tagger reads from a jet, and the domain that it knows."""
        return TaggerInputs(
            self.config,
            self.features,
            self.info.training_range,
            self.info.particle_classes,
            self.decorrelation.features if self.decorrelation else None,
        )

    def score(self, jets: Any) -> Any:
        """Return one score per jet, in the shape of `jets`; NaN where a jet cannot be scored.

        Args:
            jets: An awkward array of jets or of events × jets, a dict of columns or a data frame.
        """
        diagnostics = ScoringDiagnostics(self.info.training_range)
        scores = self._score_nested(convert_to_jets(jets), diagnostics)
        for message in diagnostics.list_messages():
            warnings.warn(message, WeakjetsWarning, stacklevel=2)
        return scores

    def probability(self, jets: Any, prior: Any = 0.5) -> Any:
        """Return P(quark | jet), for jets of which the fraction `prior` are quark jets.

        `prior` is a number, or an array that broadcasts to `jets`. The tagger must have been
        trained by method `likelihood` with known fractions, and not be decorrelated.
        """
        if self.decorrelation:
            raise WeakjetsError(
                f"this tagger has decorrelate = {list(self.config.decorrelate)}, so its score is "
                "not a likelihood ratio, and gives no probabilities"
            )
        if not self.info.is_log_likelihood_ratio:
            raise WeakjetsError(
                "probabilities need a tagger trained by method 'likelihood' with known fractions"
            )
        prior = ak.Array(prior) if isinstance(prior, list | tuple | ak.Array) else np.asarray(prior)
        values = np.asarray(ak.flatten(prior, axis=None) if prior.ndim else [prior])
        if not (is_valid := (values > 0) & (values < 1)).all():
            raise WeakjetsError(f"prior = {values[~is_valid][0]} must lie between 0 and 1")
        scores = self.score(jets)
        try:
            probabilities = scipy.special.expit(scores + scipy.special.logit(prior))
        except ValueError:
            raise WeakjetsError(f"prior has {len(values)} values, which do not fit jets") from None
        return np.asarray(probabilities) if isinstance(scores, np.ndarray) else probabilities

    def working_point(
        self,
        quark_efficiency: float | None = None,
        pt: Any = None,
        *,
        gluon_efficiency: float | None = None,
        smooth: bool | None = None,
    ) -> Any:
        """Return the cut for an efficiency; see `Performance.get_working_point`."""
        return self.get_performance().get_working_point(
            quark_efficiency, pt, gluon_efficiency=gluon_efficiency, smooth=smooth
        )

    def evaluate(self, samples: Any, fractions: Any = None, **settings: Any) -> Performance:
        """Measure the tagger on other mixtures, without the events that it was trained on.

        Args:
            samples: One sample for each mixture, as for `fit`; or one sample with labels.
            fractions: The mixtures' quark fractions, if they are known.
            **settings: The other fields of `FractionsConfig`, and changes to the tagger's own
                `equalise_pt`, `reweight_columns` and `check_closure`.
        """
        changes = GuardConfig.pop_settings(settings)
        guards = self.config.extract(GuardConfig).copy_with_overrides(**changes)
        stated = FractionsConfig.parse(settings | {"fractions": fractions})
        is_list = isinstance(samples, list | tuple) or (
            isinstance(samples, dict) and all(map(_is_sample, samples.values()))
        )
        request = self.build_read_request(extra_columns=guards.reweight_columns)
        loaded = load_samples(samples if is_list else [samples], request)
        if len(loaded) == 1 and fractions is None:
            return self._evaluate_labelled(loaded[0])

        mixtures = MixtureSet.from_config(loaded, stated)
        is_seen = [self.find_training_jets(sample) for sample in loaded]
        splits: MixtureSplits = {}
        if min(mask.sum() for mask in is_seen) >= MIN_CONTROL_JETS:
            splits["train"] = mixtures.select(is_seen, "used in training")
        splits["test"] = mixtures.replace_samples(map(exclude_training_jets, loaded, is_seen))
        # Swapped fractions invert the curve, which the closure tests report.
        guards = guards.copy_with_overrides(check_order=False)
        prepared = prepare_mixtures(splits, self.inputs, guards)
        return self.assess(prepared.splits, guards.check_closure)

    def save(
        self, folder: PathLike, overwrite: bool = False, report: bool = True, **settings: Any
    ) -> None:
        """Write the tagger into the directory `folder`.

        Args:
            folder: A new or empty directory.
            overwrite: Replace a tagger that is there. Other files in the directory are kept.
            report: Also write `report.html` and its figures.
            **settings: The fields of `ReportConfig`.
        """
        config = ReportConfig.parse(settings)
        earlier = list_tagger_files(folder)
        retained = []
        if earlier and not report and read_manifest(folder).get("hash", self.hash) == self.hash:
            retained = [name for name in earlier if name.endswith((".html", ".pdf"))]
        with write_directory_atomically(folder, OUTPUT_KIND, overwrite, earlier, retained) as draft:
            self.write_files(draft)
            if report:
                from weakjets.report.tagger_report import write_tagger_report

                write_tagger_report(
                    draft,
                    title=f"weakjets tagger: {Path(folder).resolve().name}",
                    info=self.info,
                    performance=self.performance,
                    provenance=replace(self.info.provenance, tagger_hash=self.hash),
                    config=config,
                )

    def export(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the tagger as an ONNX graph, with its working points in the metadata."""
        from weakjets.tagger.export import export_onnx

        working_points = self.performance.describe_working_points() if self.performance else {}
        metadata = {
            "tagger_hash": self.hash,
            "model": self.config.model,
            "features": json.dumps(self.config.feature_names),
            "decorrelate": json.dumps(self.config.decorrelate),
            "training_range": json.dumps(self.info.training_range),
            "working_points": json.dumps(working_points),
        }
        export_onnx(self, path, metadata, overwrite)

    def get_performance(self) -> Performance:
        """Return `performance`, or raise if no events were held out to measure it."""
        if self.performance is None:
            raise WeakjetsError("there is no working point: no events were held out")
        return self.performance

    def find_training_jets(self, sample: Sample) -> Array:
        """Return a mask of the jets in `sample` that a network scores which saw their event.

        With folds, these are only the events of the taggers that this one descends from.
        """
        # With folds too, this raises if the jets cannot be recognised, and so not be assigned.
        is_seen = self.training_events.find_jets(sample) & (self.folds is None)
        return is_seen | self.find_inherited_jets(sample)

    def find_inherited_jets(self, sample: Sample) -> Array:
        """Return a mask of the jets in `sample` whose event an ancestor of this tagger saw."""
        is_seen = np.zeros(len(sample), bool)
        for events in self.inherited_events:
            is_seen |= events.find_jets(sample)
        return is_seen

    def build_read_request(
        self,
        source: SourceConfig | None = None,
        selection: SelectionConfig | None = None,
        extra_columns: Sequence[str] = (),
    ) -> ReadRequest:
        """Return the request for what the tagger needs, which tries its own column map first."""
        return ReadRequest(
            source or SourceConfig(),
            selection or SelectionConfig(),
            constituents=True if self.inputs.reads_constituents else None,
            features=(*self.inputs.column_names, *extra_columns),
            training_source=self.source,
            optional_columns=CONTEXT_COLUMNS,
        )

    def score_chunk(self, jets: ak.Array, diagnostics: ScoringDiagnostics) -> Array:
        """Return the scores of flat `jets`, and count the unscored ones in `diagnostics`."""

        def score_block(block: ak.Array) -> tuple[ak.Array, dict[str, Array], Array]:
            unusable = self.inputs.find_unusable_jets(block)
            is_usable = ~np.any(list(unusable.values()), axis=0)
            scores = np.full(len(block), np.nan, np.float32)
            scores[is_usable] = self._compute_scores(block if is_usable.all() else block[is_usable])
            return block, unusable, scores

        parts = []
        for block, unusable, scores in map_in_threads(score_block, iterate_slices(jets)):
            diagnostics.add(block, unusable)
            parts.append(scores)
        return np.concatenate(parts)

    def score_sample(self, sample: Sample) -> Array:
        """Return the scores of `sample`; NaN, without a warning, where a jet cannot be scored."""
        diagnostics = ScoringDiagnostics({})
        return np.concatenate([self.score_chunk(b, diagnostics) for b in sample.iterate_blocks()])

    def assess(self, splits: MixtureSplits, check_closure: bool) -> Performance:
        """Return the performance on the prepared `test` split; the others serve closure tests."""
        unseen = splits["test"]
        scores = [
            np.concatenate([self._compute_scores(jets) for jets in sample.iterate_blocks()])
            for sample in unseen.samples
        ]
        control = [
            mixtures
            for split, mixtures in splits.items()
            if split != "test" and mixtures.names == unseen.names
        ]
        return assess_performance(
            unseen,
            scores,
            control=control,
            stored=self.performance,
            closure_tests=check_closure,
            is_cross_validated=self.folds is not None,
            decorrelation=self.collect_decorrelation_inputs(unseen.samples),
            input_columns=self.features.column_names,
        )

    def collect_decorrelation_inputs(self, samples: Sequence[Sample]) -> DecorrelationInputs | None:
        """Return what is decorrelated for the usable jets of `samples`; None if nothing is."""
        if self.decorrelation is None:
            return None
        scorer = partial(self._compute_scores, decorrelate=False)
        features = self.decorrelation.features
        return collect_decorrelation_inputs(self.config, features, scorer, samples)

    def apply_network(self, index: int, jets: ak.Array, decorrelate: bool = True) -> Array:
        """Return the scores that the network `index` gives to flat, usable `jets`."""
        scores = self.networks[index].compute_logits(jets)
        if self.folds is not None:
            scores = self.folds.scales[index] * scores + self.folds.offsets[index]
        if self.decorrelation is not None and decorrelate:
            scores = self.decorrelation.transform(index, scores, jets)
        return scores

    def _compute_scores(self, jets: ak.Array, decorrelate: bool = True) -> Array:
        """Return the scores of flat, usable `jets`."""
        if self.folds is None:
            return self.apply_network(0, jets, decorrelate)
        sample = build_sample(jets, "the jets", self.features.column_names)
        folds = self.folds.assign(sample, self.training_events)
        scores = np.zeros(len(jets), np.float32)
        for fold in range(len(self.networks)):
            scores[folds == fold] = self.apply_network(fold, jets[folds == fold], decorrelate)
        return scores

    def _evaluate_labelled(self, sample: Sample) -> Performance:
        unseen = exclude_training_jets(sample, self.find_training_jets(sample))
        scores = self.score_sample(unseen)
        is_scored = np.isfinite(scores)
        usable = unseen.select(is_scored, USABLE_STEP)
        return assess_labelled_performance(
            usable,
            scores[is_scored],
            stored=self.performance,
            decorrelation=self.collect_decorrelation_inputs([usable]),
            input_columns=self.features.column_names,
        )

    def _score_nested(self, jets: ak.Array, diagnostics: ScoringDiagnostics) -> Any:
        is_present = find_present(jets)
        if jets.ndim > 1:
            counts = np.asarray(ak.fill_none(ak.num(jets), 0))
            scores = ak.unflatten(self._score_nested(ak.flatten(jets), diagnostics), counts)
            return scores if is_present.all() else ak.mask(scores, is_present)
        scores = np.full(len(jets), np.nan, np.float32)
        present = ak.drop_none(jets, axis=0) if jets.layout.is_option else jets
        scores[is_present] = self.score_chunk(present, diagnostics)
        return scores


def load(folder: PathLike) -> Tagger:
    """Open the tagger in the directory `folder`, and verify its checksums. No code is run."""
    return Tagger.read_files(folder)


def _is_sample(value: Any) -> bool:
    """Return whether `value` is a whole sample, and not one column of a sample."""
    has_fields = isinstance(value, ak.Array) and bool(value.fields)
    return has_fields or is_location(value) or isinstance(value, dict) or hasattr(value, "columns")


def exclude_training_jets(sample: Sample, is_seen: Array) -> Sample:
    """Return `sample` without the jets where `is_seen`, or raise if none would remain."""
    if len(sample) and is_seen.all():
        raise WeakjetsError(f"the tagger was trained on all the events of {sample.name}")
    if is_seen.any():
        log.info("left out %d jets of %s whose events were trained on", is_seen.sum(), sample.name)
    return sample.select(~is_seen, "event unseen in training")
