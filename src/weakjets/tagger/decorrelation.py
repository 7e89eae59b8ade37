"""A tagger's decorrelation: a quantile map after each network, and the columns that it reads."""

import json
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import awkward as ak
import numpy as np

from weakjets.config.fit import TaggerConfig
from weakjets.config.training import OBSERVABLES
from weakjets.errors import NoSeparation, TrainingFailed, WeakjetsWarning
from weakjets.evaluation.decorrelation import DecorrelationInputs
from weakjets.evaluation.overfitting import estimate_training_biases
from weakjets.evaluation.quantile_map import QuantileMap
from weakjets.evaluation.topics import solve_topics
from weakjets.evaluation.unmixing import Unmixing
from weakjets.jets.kinematics import Array
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.mixtures.splitting import MixtureSplits
from weakjets.samples.features import FeatureSet
from weakjets.samples.sample import Sample
from weakjets.tagger.training_events import FOLD_COLUMN

DECORRELATION_FILE = "decorrelation.json"
# The jets of all mixtures together, for each map.
MAX_FITTED_JETS = 200_000
Scorer = Callable[[ak.Array], Array]


@dataclass(frozen=True, eq=False)
class Decorrelation:
    """Makes the scores of a tagger's networks independent of some per-jet values.

    Attributes:
        features: Those values.
        maps: The map of each network.
    """

    features: FeatureSet
    maps: tuple[QuantileMap, ...]

    @classmethod
    def fit(
        cls,
        config: TaggerConfig,
        features: FeatureSet,
        scorers: Sequence[Scorer],
        splits: MixtureSplits,
    ) -> Self:
        """Fit a map to each network's scores, on that network's own training jets.

        Args:
            config: The tagger's settings.
            features: The result of `resolve_decorrelation_features`.
            scorers: For the one network, or for each fold's, the function that gives its scores.
            splits: The prepared training and validation jets, with their folds if there are any.
        """
        maps = []
        for fold, scorer in enumerate(scorers):
            training, validation = (
                _select_fitted_jets(splits[name], fold if config.fold_count else None)
                for name in ("train", "validation")
            )
            inputs = collect_decorrelation_inputs(config, features, scorer, training.samples)
            scores = inputs.scores
            if validation.names == training.names:
                # Unmixing amplifies this bias wherever the target flavour is rare.
                blocks = (jets for s in validation.samples for jets in s.iterate_blocks())
                all_scores = np.concatenate([scores, *map(scorer, blocks)])
                columns = list(filter(training.has_column, config.feature_names))
                scores = scores - estimate_training_biases(
                    training, validation, all_scores, columns
                )
            unmixing = _build_unmixing(training, scores)
            if fold == 0:
                for message in inputs.describe_unmixing_biases(unmixing):
                    warnings.warn(f"decorrelate: {message}", WeakjetsWarning, stacklevel=2)
            values = np.column_stack(list(inputs.columns.values()))
            weights = inputs.compute_target_weights(unmixing)
            maps.append(QuantileMap.fit(scores, values, weights))
        return cls(features, tuple(maps))

    def transform(self, network_index: int, scores: Array, jets: ak.Array) -> Array:
        """Return the decorrelated `scores`, which that network gave to the flat `jets`."""
        if not len(jets):
            return scores
        return self.maps[network_index].transform(scores, self.features.compute_table(jets))

    def serialize(self) -> bytes:
        """Return the content of `DECORRELATION_FILE`."""
        maps = [quantile_map.to_dict() for quantile_map in self.maps]
        return json.dumps({"computed": self.features.computed, "maps": maps}).encode()

    @classmethod
    def deserialize(cls, file_content: bytes, config: TaggerConfig) -> Self:
        """Return what `serialize` stored for a tagger with `config`."""
        data = json.loads(file_content)
        features = FeatureSet(config.decorrelate, tuple(data["computed"]), config.observables)
        return cls(features, tuple(map(QuantileMap.from_dict, data["maps"])))


def resolve_decorrelation_features(
    config: TaggerConfig, samples: Sequence[Sample]
) -> FeatureSet | None:
    """Return the values that `config.decorrelate` names, or None if it is empty.

    Unlike for a model's features, the jets' own `mass` is used if they all have one, because that
    is the mass which an analysis bins in.
    """
    if not config.decorrelate:
        return None
    has_constituents = all(sample.has_constituents for sample in samples)
    computed = tuple(
        name
        for name in config.decorrelate
        if name in OBSERVABLES and has_constituents and any(name not in s.columns for s in samples)
    )
    return FeatureSet(config.decorrelate, computed, config.observables)


def collect_decorrelation_inputs(
    config: TaggerConfig, features: FeatureSet, scorer: Scorer, samples: Sequence[Sample]
) -> DecorrelationInputs:
    """Return the result of `scorer`, and the `features`, for the usable jets of all `samples`."""
    blocks = (jets for sample in samples for jets in sample.iterate_blocks())
    rows = [np.column_stack([scorer(jets), features.compute_table(jets)]) for jets in blocks]
    scores, *columns = np.concatenate(rows, dtype=np.float64).T
    named_columns = dict(zip(features.names, columns, strict=True))
    return DecorrelationInputs(config.decorrelation_target, scores, named_columns)


def _select_fitted_jets(mixtures: MixtureSet, excluded_fold: int | None) -> MixtureSet:
    if excluded_fold is not None:
        folds = mixtures.get_column(FOLD_COLUMN)
        mixtures = mixtures.select(values != excluded_fold for values in folds)
    max_count = MAX_FITTED_JETS // len(mixtures.samples)
    return mixtures.replace_samples(s.thin(len(s) // max_count + 1) for s in mixtures.samples)


def _build_unmixing(mixtures: MixtureSet, scores: Array) -> Unmixing:
    """Return the unmixing by the stated fractions, or by operational ones if there are none."""
    unmixing = Unmixing.from_mixtures(mixtures)
    if mixtures.fractions.is_known:
        return unmixing
    try:
        estimate = solve_topics(scores, unmixing.weights)
    except NoSeparation as error:
        raise TrainingFailed(
            f"decorrelate needs the quark fractions, which cannot be estimated: {error}"
        ) from None
    return Unmixing(unmixing.weights, estimate.to_quark_fractions(mixtures.fractions))
